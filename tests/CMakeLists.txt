find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time being compiled, not run. The code under test keeps the build's optimisation.
function(unspool_configure_test target)
  unspool_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# unspool_test(NAME LIBRARY...): the current folder's sources, as the executable NAME_test. SOURCES names fewer.
# APART has each compiled by itself.
function(unspool_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "APART" "" "SOURCES")
  if(NOT TEST_SOURCES)
    file(GLOB TEST_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_executable(${name}_test ${TEST_SOURCES})
  unspool_configure_test(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${TEST_UNPARSED_ARGUMENTS} unspool_harness GTest::gmock_main)
  target_precompile_headers(${name}_test REUSE_FROM unspool_harness)
  # Most of a file's time goes on the same templates of GoogleMock and JSON, so files are compiled together, and their
  # local names must differ.
  if(UNSPOOL_UNITY AND NOT TEST_APART)
    set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
    target_compile_options(${name}_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  add_dependencies(${name}_test unspool_tool)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300 ENVIRONMENT DEBUGINFOD_URLS=)
endfunction()

add_subdirectory(harness)
add_subdirectory(programs)

# These mirror src/.
foreach(folder unwind library preload support binary target profile symbols sources collect store report agent audit cli)
  add_subdirectory(${folder})
endforeach()

# These test the whole.
add_subdirectory(crashes)
add_subdirectory(layering)
add_subdirectory(limits)
if(NOT UNSPOOL_SANITIZE)
  add_subdirectory(packaging)
endif()
