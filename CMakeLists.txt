cmake_minimum_required(VERSION 3.20)
project(unspool VERSION 0.1.0 DESCRIPTION "A stack unwinder and profiler for Linux" LANGUAGES C CXX ASM)

include(GNUInstallDirs)
include(cmake/targets.cmake)

option(BUILD_TESTING "Build the tests" ON)
option(UNSPOOL_BENCHMARKS "Build the benchmarks" OFF)
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_subdirectory(src)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(UNSPOOL_BENCHMARKS)
  add_subdirectory(bench)
endif()
