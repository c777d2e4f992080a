unspool_test(annotate unspool_report nlohmann_json::nlohmann_json)
