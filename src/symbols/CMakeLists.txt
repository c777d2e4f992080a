unspool_layer(symbols
  SOURCES demangle.cc frame_namer.cc kernel_symbols.cc recorded_kernel.cc symbol_table.cc
  USES unspool_process unspool_profile ${IBERTY_LIBRARY})
