# The folders that the tool shares with libunspool. They need libc alone.
add_library(unspool_core OBJECT
  arch/x86_64/decode.cc arch/x86_64/encoding.cc arch/x86_64/traits.cc
  elf/image.cc
  tables/expression.cc tables/find_row.cc tables/frame_section.cc tables/frame_table.cc tables/sframe.cc
  unwind/follow_code.cc unwind/row_evaluation.cc)
unspool_configure_signal_safe(unspool_core)
add_subdirectory(local)

if(NOT UNSPOOL_TOOL)
  return()
endif()

unspool_layer(unwind SOURCES $<TARGET_OBJECTS:unspool_core>
  arch/x86_64/code_patterns.cc elf/sections.cc)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

add_subdirectory(support)
add_subdirectory(flow)
add_subdirectory(process)
add_subdirectory(profile)
add_subdirectory(capture)
add_subdirectory(symbols)
add_subdirectory(report)
add_subdirectory(inspect)
add_subdirectory(check)
add_subdirectory(cli)
