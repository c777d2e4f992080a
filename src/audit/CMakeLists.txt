find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_folder(audit unspool_target ${ZYDIS_LIBRARY})
