unspool_test(symbols unspool_symbols nlohmann_json::nlohmann_json)
