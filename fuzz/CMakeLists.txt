# The libFuzzer targets, fuzz_NAME from NAME.cc. scripts/fuzz builds and runs them.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "libFuzzer comes with clang: configure with -DCMAKE_CXX_COMPILER=clang++-19, or run scripts/fuzz")
endif()

find_package(fmt REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(PkgConfig REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS")
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

# Sources of src/, as the library unspool_NAME. The tool's layers would bring several times as many.
function(fuzzed_sources name)
  cmake_parse_arguments(PARSE_ARGV 1 FUZZED "" "" "SOURCES;USES")
  list(TRANSFORM FUZZED_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)
  unspool_layer(${name} SOURCES ${FUZZED_SOURCES} USES ${FUZZED_USES})
endfunction()

function(fuzzed_architecture folder traits)
  list(TRANSFORM ARGN PREPEND arch/${folder}/ REGEX "^[^/]*$")
  fuzzed_sources(${folder} USES unspool_tables SOURCES arch/${folder}/code_patterns.cc arch/${folder}/decode.cc
    arch/${folder}/traits.cc unwind/follow_code.cc unwind/landing.cc ${ARGN})
  target_compile_definitions(unspool_${folder} PRIVATE UNSPOOL_ARCH=${traits})
endfunction()

function(fuzz_target name)
  add_executable(fuzz_${name} ${name}.cc)
  unspool_configure(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} fmt::fmt)
endfunction()

fuzzed_sources(tables SOURCES elf/image.cc elf/sections.cc tables/expression.cc tables/find_row.cc
  tables/frame_section.cc tables/frame_table.cc tables/sframe.cc unwind/row_evaluation.cc)
fuzzed_architecture(x86_64 X86_64 encoding.cc)
fuzzed_architecture(aarch64 AArch64 unwind/nearby_code.cc unwind/prologue.cc)
fuzzed_architecture(riscv64 RiscV64 encoding.cc unwind/nearby_code.cc unwind/prologue.cc)
set(architectures unspool_x86_64 unspool_aarch64 unspool_riscv64)
fuzzed_sources(support SOURCES support/file.cc support/file_bytes.cc support/text.cc USES fmt::fmt)
fuzzed_sources(flow USES ${architectures} unspool_support
  SOURCES flow/dwarf_functions.cc flow/function_table.cc flow/row_from_entry.cc flow/sframe_functions.cc)
fuzzed_sources(binary USES unspool_flow LibLZMA::LibLZMA PkgConfig::DEFLATE PkgConfig::ZSTD ${IBERTY_LIBRARY}
  SOURCES process/binary.cc process/decompress.cc process/function_symbols.cc symbols/demangle.cc symbols/elf_file.cc
          symbols/plt.cc symbols/symbol_table.cc)
fuzzed_sources(jit USES unspool_support ${IBERTY_LIBRARY}
  SOURCES symbols/demangle.cc symbols/jit_formats.cc symbols/jit_timeline.cc)
fuzzed_sources(perf_data USES unspool_support PkgConfig::ZSTD
  SOURCES capture/perf_record.cc capture/perf_data/byte_reader.cc capture/perf_data/chain_rewriter.cc
          capture/perf_data/description.cc capture/perf_data/event_list.cc capture/perf_data/event_reader.cc
          capture/perf_data/file.cc capture/perf_data/record_stream.cc capture/perf_data/time_order.cc
          process/procfs.cc support/status_line.cc)
fuzzed_sources(rows USES fmt::fmt
  SOURCES fleet/packed_stack.cc fleet/stack_tree.cc fleet/totals.cc profile/builder.cc support/text.cc)

fuzz_target(cfi unspool_tables)
fuzz_target(decoders ${architectures})
fuzz_target(elf unspool_binary)
fuzz_target(fleet_rows unspool_rows)
fuzz_target(jit unspool_jit)
fuzz_target(perf_data unspool_perf_data)
fuzz_target(sframe unspool_tables)
fuzz_target(walker ${architectures})
