# What the walker needs of one architecture, as the objects unspool_FOLDER. The library has only its own.
function(unspool_architecture folder traits)
  list(TRANSFORM ARGN PREPEND arch/${folder}/ REGEX "^[^/]*$")
  add_library(unspool_${folder} OBJECT EXCLUDE_FROM_ALL arch/${folder}/decode.cc arch/${folder}/traits.cc unwind/follow_code.cc
    unwind/landing.cc ${ARGN})
  unspool_configure_signal_safe(unspool_${folder})
  target_compile_definitions(unspool_${folder} PRIVATE UNSPOOL_ARCH=${traits})
endfunction()

unspool_architecture(x86_64 X86_64 encoding.cc)
unspool_architecture(aarch64 AArch64 unwind/nearby_code.cc unwind/prologue.cc)
unspool_architecture(riscv64 RiscV64 encoding.cc unwind/nearby_code.cc unwind/prologue.cc)
if(NOT TARGET unspool_${CMAKE_SYSTEM_PROCESSOR})
  message(FATAL_ERROR "unspool runs on x86_64, aarch64 and riscv64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# The folders that the tool shares with libunspool. They need libc alone.
add_library(unspool_core OBJECT
  elf/image.cc
  tables/expression.cc tables/find_row.cc tables/frame_section.cc tables/frame_table.cc tables/sframe.cc
  unwind/row_evaluation.cc)
unspool_configure_signal_safe(unspool_core)
add_subdirectory(local)

if(NOT UNSPOOL_TOOL)
  return()
endif()
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/verify/live_registers_${CMAKE_SYSTEM_PROCESSOR}.cc)
  message(FATAL_ERROR "Only the library builds for ${CMAKE_SYSTEM_PROCESSOR}: configure with -DUNSPOOL_TOOL=OFF. "
    "The unspool command runs on x86_64 and aarch64, and reads ${CMAKE_SYSTEM_PROCESSOR} files there.")
endif()

unspool_layer(unwind SOURCES $<TARGET_OBJECTS:unspool_core>
  $<TARGET_OBJECTS:unspool_x86_64> $<TARGET_OBJECTS:unspool_aarch64> $<TARGET_OBJECTS:unspool_riscv64>
  arch/x86_64/code_patterns.cc arch/aarch64/code_patterns.cc arch/riscv64/code_patterns.cc elf/sections.cc)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

add_subdirectory(support)
add_subdirectory(flow)
add_subdirectory(process)
add_subdirectory(profile)
add_subdirectory(capture)
add_subdirectory(symbols)
add_subdirectory(fleet)
add_subdirectory(trace)
add_subdirectory(report)
add_subdirectory(inspect)
add_subdirectory(check)
add_subdirectory(verify)
add_subdirectory(cli)
