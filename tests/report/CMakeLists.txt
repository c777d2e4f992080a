unspool_test(report unspool_report nlohmann_json::nlohmann_json)
add_subdirectory(exports)
