# Builds libunspool for musl on a glibc system that has musl-gcc:
#   cmake -S . -B build --toolchain cmake/musl.cmake -DUNSPOOL_TOOL=OFF
# The library takes only header-only parts of the C++ library, so the system's libstdc++ headers serve, on top of musl's.
set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_CXX_COMPILER musl-gcc)
set(CMAKE_ASM_COMPILER musl-gcc)

execute_process(COMMAND g++ -x c++ -E -v /dev/null OUTPUT_QUIET ERROR_VARIABLE search_path COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n /[^ \n]*/c\\+\\+/[^ \n]*" folders "${search_path}")
string(REPLACE "\n " " -I" include_flags ${folders})
set(CMAKE_CXX_FLAGS_INIT "${include_flags} -include ${CMAKE_CURRENT_LIST_DIR}/musl_libstdcxx.h")
