find_package(nlohmann_json REQUIRED)

unspool_test(exports SOURCES llvm_sample_test.cc pprof_test.cc svg_test.cc viewers_test.cc
  USES unspool_report nlohmann_json::nlohmann_json)
add_dependencies(exports_test unspool_tool)
