find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time being compiled, not run. The code under test keeps the build's optimisation.
function(unspool_configure_test target)
  unspool_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# One folder's tests, as the executable NAME_test. USES may name `rapidcheck`.
function(unspool_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "SOURCES;USES")
  add_executable(${name}_test ${TEST_SOURCES})
  unspool_configure_test(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${TEST_USES} unspool_harness GTest::gmock_main)
  target_precompile_headers(${name}_test REUSE_FROM unspool_harness)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300 ENVIRONMENT DEBUGINFOD_URLS=)
endfunction()

add_subdirectory(harness)

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(REMOVE_ITEM lists harness/CMakeLists.txt)
if(UNSPOOL_SANITIZE)
  list(REMOVE_ITEM lists packaging/CMakeLists.txt)
endif()
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
