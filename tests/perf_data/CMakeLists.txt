find_package(nlohmann_json REQUIRED)

unspool_test(perf_data
  SOURCES bad_input_test.cc binaries_test.cc forms_test.cc kernel_test.cc order_test.cc reading.cc
  USES unspool_capture unspool_symbols nlohmann_json::nlohmann_json)
add_dependencies(perf_data_test unspool_tool unspool_programs)
