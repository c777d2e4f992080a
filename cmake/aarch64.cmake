# Builds libunspool for AArch64 with Debian's g++-aarch64-linux-gnu:
#   cmake -S . -B build --toolchain cmake/aarch64.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max,pauth-impdef=on -L /usr/aarch64-linux-gnu)

option(UNSPOOL_TOOL "Build the unspool command, which needs its libraries for AArch64 too" OFF)
