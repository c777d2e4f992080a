unspool_test(exports unspool_report nlohmann_json::nlohmann_json)
