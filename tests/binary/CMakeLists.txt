unspool_test(binary unspool_binary nlohmann_json::nlohmann_json)
