find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_layer(check
  SOURCES disassembly.cc row_text.cc table_listing.cc
  USES unspool_symbols ${ZYDIS_LIBRARY})
