unspool_test(agent unspool_agent nlohmann_json::nlohmann_json)
target_sources(agent_test PRIVATE ../store/clickhouse_server.cc)
add_subdirectory(otlp)
add_dependencies(agent_test unspool_programs)
