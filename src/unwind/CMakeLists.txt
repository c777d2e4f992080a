# What the walker needs of one architecture, as the objects unspool_FOLDER. The library has only its own.
function(unspool_architecture folder traits)
  add_library(unspool_${folder} OBJECT EXCLUDE_FROM_ALL arch/${folder}/traits.cc follow_code.cc non_local_jump.cc ${ARGN})
  unspool_configure_signal_safe(unspool_${folder})
  target_compile_definitions(unspool_${folder} PRIVATE UNSPOOL_ARCH=${traits})
endfunction()

unspool_architecture(x86_64 X86_64 arch/x86_64/decode.cc arch/x86_64/encoding.cc)
unspool_architecture(x86_32 X86_32)
unspool_architecture(aarch64 AArch64 arch/aarch64/decode.cc arch/link_register.cc nearby_code.cc prologue.cc)
unspool_architecture(riscv64 RiscV64 arch/riscv64/decode.cc arch/riscv64/encoding.cc
  arch/link_register.cc nearby_code.cc prologue.cc)
if(NOT TARGET unspool_${CMAKE_SYSTEM_PROCESSOR})
  message(FATAL_ERROR "unspool runs on x86_64, aarch64 and riscv64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# What the tool shares with libunspool.
add_library(unspool_core OBJECT
  elf/image.cc row_evaluation.cc
  tables/expression.cc tables/find_row.cc tables/frame_section.cc tables/frame_table.cc tables/sframe.cc)
unspool_configure_signal_safe(unspool_core)

# The tool has every architecture.
add_library(unspool_unwind STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_x86_32>
  $<TARGET_OBJECTS:unspool_x86_64> $<TARGET_OBJECTS:unspool_aarch64> $<TARGET_OBJECTS:unspool_riscv64>
  arch/x86_64/code_patterns.cc arch/aarch64/code_patterns.cc arch/riscv64/code_patterns.cc arch/x86_64/interpreter.cc
  elf/program_kind.cc elf/sections.cc)
unspool_configure(unspool_unwind)
