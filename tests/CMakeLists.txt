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
function(unspool_test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "SOURCES")
  if(NOT TEST_SOURCES)
    file(GLOB TEST_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_executable(${name}_test ${TEST_SOURCES})
  unspool_configure_test(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${TEST_UNPARSED_ARGUMENTS} unspool_harness GTest::gmock_main)
  target_precompile_headers(${name}_test REUSE_FROM unspool_harness)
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
add_subdirectory(layering)
add_subdirectory(limits)
if(NOT UNSPOOL_SANITIZE)
  add_subdirectory(packaging)
endif()
