set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page.cc)
file(GLOB page_parts CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_parts}
  COMMENT "Embedding the flame graph page"
  VERBATIM)

unspool_layer(report
  SOURCES call_tree.cc callers.cc calls.cc declarations.cc filter.cc folded.cc hot_functions.cc hot_lines.cc html.cc
          json.cc labels.cc lines.cc numbers.cc page_paths.cc page_timeline.cc pattern.cc report.cc shares.cc summary.cc
          terminal.cc text_report.cc thread_listing.cc trace_json.cc trace_summary.cc tree.cc tree_printer.cc trust.cc
          ${page_source}
  USES unspool_profile)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
target_sources(unspool_report PRIVATE
  exports/firefox.cc exports/firefox_tables.cc exports/gzip_stream.cc exports/llvm_sample.cc exports/pprof.cc
  exports/samples.cc exports/source_lines.cc exports/speedscope.cc exports/svg.cc)
target_include_directories(unspool_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(unspool_report PRIVATE ZLIB::ZLIB)
