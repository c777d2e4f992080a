unspool_test(store unspool_store nlohmann_json::nlohmann_json)
