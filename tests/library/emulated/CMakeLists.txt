# The library's tests for another architecture, as a project of its own that is configured with a toolchain file.
# With SHARE_WITH, the build folder of another such project, only the programs and the hops are compiled again.
cmake_minimum_required(VERSION 3.20)
project(unspool_emulated LANGUAGES C CXX ASM)

get_filename_component(root ../../.. ABSOLUTE)
include(${root}/cmake/targets.cmake)

if(SHARE_WITH)
  function(import target kind file)
    add_library(${target} ${kind} IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${SHARE_WITH}/${file} INTERFACE_INCLUDE_DIRECTORIES ${root}/include)
  endfunction()
  import(unspool::unspool SHARED library/libunspool.so)
  import(unspool::static STATIC library/libunspool.a)
  import(compiled_tests STATIC libcompiled_tests.a)
else()
  add_subdirectory(${root} library)
  # Debian's start files are not marked for BTI, and would switch it off for the whole library.
  target_link_options(unspool_shared PRIVATE -nostartfiles)
  add_custom_target(preload ALL DEPENDS unspool_crash)

  # As one source, because reading GoogleTest's headers takes longer than all the rest.
  set(google /usr/src/googletest)
  add_library(compiled_tests STATIC
    ../agreement_test.cc ../capture_test.cc ../code_test.cc ../registration_test.cc ../stacks_test.cc ../walks.cc
    ../../harness/files.cc
    ${google}/googletest/src/gtest-all.cc ${google}/googlemock/src/gmock-all.cc ${google}/googlemock/src/gmock_main.cc)
  set_target_properties(compiled_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_STANDARD 20)
  target_include_directories(compiled_tests PRIVATE ${root}/src ${root}/tests ${root}/include
    ${google}/googletest ${google}/googletest/include ${google}/googlemock ${google}/googlemock/include)
  target_compile_definitions(compiled_tests PRIVATE EMULATED UNSPOOL_SOURCE_DIR="${root}" UNSPOOL_BUILD_DIR=".")
endif()

# GCC for RISC-V gives C no tables unless it is asked to.
add_compile_options(-fasynchronous-unwind-tables)
add_subdirectory(../programs programs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
add_custom_target(all_programs ALL DEPENDS library_programs)

add_executable(in_process ../programs/route.h)
set_target_properties(in_process PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(in_process PRIVATE
  -Wl,--whole-archive compiled_tests -Wl,--no-whole-archive library_routes unspool::unspool)

add_executable(static_client ../programs/client.c)
configure_program(static_client)
target_link_libraries(static_client PRIVATE unspool::static -static)

function(known_path name)
  add_executable(${name} known_path.c)
  configure_program(${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE unspool::unspool)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    target_link_options(${name} PRIVATE LINKER:--section-start=.far=0x10000000)
  endif()
endfunction()

set(no_tables -fno-asynchronous-unwind-tables -fno-unwind-tables)
known_path(with_tables -fomit-frame-pointer $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-DWITH_SVE>)
known_path(with_records -fno-omit-frame-pointer ${no_tables})
known_path(with_nothing -fomit-frame-pointer ${no_tables})
