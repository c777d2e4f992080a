unspool_layer(inspect
  SOURCES dwarf_entries.cc frame_record.cc frame_rule.cc inputs.cc lookup_cost.cc sizes.cc statistics.cc
          sframe_copy.cc sframe_encoder.cc sframe_from_dwarf.cc write_sframe.cc
  USES unspool_profile unspool_symbols)
