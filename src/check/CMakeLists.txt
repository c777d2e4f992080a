find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_layer(check
  SOURCES check_paths.cc file_checker.cc findings_json.cc findings_text.cc verdict_ledger.cc
          disassembly.cc row_text.cc table_listing.cc
  USES unspool_capture unspool_inspect unspool_symbols nlohmann_json::nlohmann_json Threads::Threads ${ZYDIS_LIBRARY})
