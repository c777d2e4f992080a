unspool_embed_bpf(trace probe)
unspool_layer(trace
  SOURCES breakpoints.cc gate.cc import_follower.cc overhead.cc pattern.cc planner.cc process_code.cc sites.cc
          trace_engine.cc unknown_name.cc uprobe_links.cc uprobes.cc ${CMAKE_CURRENT_BINARY_DIR}/bpf_bytes.cc
  USES unspool_capture unspool_symbols)
# Its functions are probed to measure a probe's cost, and must be compiled to the instructions that it expects.
set_source_files_properties(overhead.cc PROPERTIES COMPILE_OPTIONS -O2)
