# The folders that libunspool is made of. They need libc alone.
add_library(unspool_core OBJECT
  arch/x86_64/decode.cc arch/x86_64/encoding.cc arch/x86_64/traits.cc
  elf/image.cc elf/sections.cc
  tables/expression.cc tables/find_row.cc tables/frame_section.cc tables/frame_table.cc
  unwind/follow_code.cc unwind/row_evaluation.cc)
unspool_configure(unspool_core)
target_compile_options(unspool_core PRIVATE -fno-exceptions -fno-rtti)
add_library(unspool_unwind STATIC $<TARGET_OBJECTS:unspool_core>)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

add_subdirectory(support)
add_subdirectory(process)
add_subdirectory(profile)
add_subdirectory(capture)
add_subdirectory(symbols)
add_subdirectory(report)
add_subdirectory(check)
add_subdirectory(cli)
