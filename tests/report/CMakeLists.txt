unspool_test(report unspool_report unspool_store nlohmann_json::nlohmann_json)
add_subdirectory(exports)
add_subdirectory(annotate)
