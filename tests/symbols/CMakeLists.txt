find_package(nlohmann_json REQUIRED)

unspool_test(symbols
  SOURCES debug_data_test.cc debuginfod_failures_test.cc generated_code_test.cc other_user_test.cc symbols_test.cc
  USES unspool_symbols nlohmann_json::nlohmann_json)
add_dependencies(symbols_test unspool_tool)
