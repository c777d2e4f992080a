unspool_embed_bpf(trace probe)
unspool_layer(trace
  SOURCES awaited_returns.cc breakpoint_rings.cc breakpoints.cc cpu_keeper.cc exec_stop.cc gate_process.cc overhead.cc
          pattern.cc planner.cc prober_choice.cc process_code.cc process_uprobes.cc ptrace_gate.cc sampler_gate.cc
          sites.cc thread_breakpoints.cc trace_engine.cc unknown_name.cc uprobe_links.cc uprobes.cc
          ${CMAKE_CURRENT_BINARY_DIR}/bpf_bytes.cc
  USES unspool_capture unspool_symbols)
# Its functions are probed to measure a probe's cost, and must be compiled to the instructions that it expects.
set_source_files_properties(overhead.cc PROPERTIES COMPILE_OPTIONS -O2)
