find_package(nlohmann_json REQUIRED)

unspool_test(check
  SOURCES checked.cc command_test.cc link_register_test.cc listed_code.cc mutations.cc seeded_test.cc sframe_test.cc switch_test.cc verdicts_test.cc
  USES unspool_check nlohmann_json::nlohmann_json)
add_dependencies(check_test unspool_tool)
