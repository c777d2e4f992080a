# Builds libunspool for RISC-V with Debian's g++-riscv64-linux-gnu:
#   cmake -S . -B build --toolchain cmake/riscv64.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(CMAKE_C_COMPILER riscv64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER riscv64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-riscv64 -L /usr/riscv64-linux-gnu)

option(UNSPOOL_TOOL "Build the unspool command, which needs its libraries for RISC-V too" OFF)
