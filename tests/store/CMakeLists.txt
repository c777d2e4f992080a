unspool_test(store unspool_agent nlohmann_json::nlohmann_json)
