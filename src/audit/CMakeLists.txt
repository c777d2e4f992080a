find_package(nlohmann_json REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_folder(audit unspool_target nlohmann_json::nlohmann_json ${ZYDIS_LIBRARY})
