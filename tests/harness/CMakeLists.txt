add_library(unspool_harness STATIC files.cc folded.cc process.cc server.cc)
unspool_configure_test(unspool_harness)
target_link_libraries(unspool_harness PUBLIC GTest::gmock)
target_precompile_headers(unspool_harness PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem>)
set_source_files_properties(files.cc PROPERTIES COMPILE_DEFINITIONS
  "UNSPOOL_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";UNSPOOL_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")
