unspool_test(cli nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE UNSPOOL_VERSION="${PROJECT_VERSION}" CMAKE_COMMAND="${CMAKE_COMMAND}")
add_dependencies(cli_test unspool_programs unspool_shared unspool_static unspool_execinfo
  unspool_execinfo_static unspool_crash)
