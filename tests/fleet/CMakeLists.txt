find_package(nlohmann_json REQUIRED)

unspool_test(fleet
  SOURCES agent_test.cc local_store_test.cc
          clickhouse_agents_test.cc clickhouse_errors_test.cc clickhouse_server.cc clickhouse_test.cc
  USES unspool_fleet nlohmann_json::nlohmann_json)
add_dependencies(fleet_test unspool_tool)
