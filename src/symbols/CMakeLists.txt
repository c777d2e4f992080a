pkg_check_modules(DW REQUIRED IMPORTED_TARGET GLOBAL libdw)
find_path(DEBUGINFOD_HEADERS elfutils/debuginfod.h REQUIRED)

unspool_layer(symbols
  SOURCES debuginfod.cc debuginfod_log.cc demangle.cc dwarf_data.cc dwarf_unit.cc elf_file.cc file_finder.cc
          frame_namer.cc function_names.cc generated_code.cc jit_formats.cc jit_timeline.cc kernel_symbols.cc plt.cc
          recorded_kernel.cc source_places.cc split_unit.cc symbol_table.cc symbolizer.cc wanted_name.cc
  USES unspool_capture PkgConfig::DW ZLIB::ZLIB ${IBERTY_LIBRARY})
