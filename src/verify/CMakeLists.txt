unspool_layer(verify
  SOURCES code_map.cc comparison.cc fault_report.cc shadow_stack.cc stepped_unwinder.cc verify.cc
          foreign_program.cc gdb_connection.cc qemu_process.cc qemu_stepper.cc
          ptrace_stepper.cc live_memory.cc live_registers_${CMAKE_SYSTEM_PROCESSOR}.cc
  USES unspool_capture unspool_check unspool_symbols)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(unspool_verify PRIVATE ../arch/x86_64/interpreter.cc)
endif()
