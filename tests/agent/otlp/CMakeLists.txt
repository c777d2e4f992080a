unspool_test(otlp unspool_agent nlohmann_json::nlohmann_json)
