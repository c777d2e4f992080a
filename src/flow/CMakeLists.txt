unspool_layer(flow
  SOURCES dwarf_functions.cc fde_listing.cc frame_pointer_offset.cc function_table.cc row_from_entry.cc
          sframe_functions.cc
  USES unspool_unwind unspool_support)
