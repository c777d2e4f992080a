unspool_layer(inspect
  SOURCES dwarf_entries.cc frame_rule.cc inputs.cc lookup_cost.cc statistics.cc
  USES unspool_profile unspool_symbols)
