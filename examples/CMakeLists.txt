# Also a project of its own, for an installed unspool: cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(unspool_examples LANGUAGES C)

if(NOT TARGET unspool::unspool)
  find_package(unspool REQUIRED)
endif()

add_executable(crash_handler crash_handler.c)
set_target_properties(crash_handler PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(crash_handler PRIVATE unspool::unspool)
