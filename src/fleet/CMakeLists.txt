unspool_layer(fleet
  SOURCES totals.cc
  USES unspool_symbols)
