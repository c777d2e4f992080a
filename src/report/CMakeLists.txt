set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page.cc)
file(GLOB page_parts CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_parts}
  COMMENT "Embedding the flame graph page"
  VERBATIM)

unspool_layer(report
  SOURCES call_tree.cc calls.cc folded.cc hot_functions.cc html.cc json.cc labels.cc numbers.cc report.cc summary.cc
          terminal.cc thread_listing.cc trace_json.cc trace_summary.cc trust.cc
          page_paths.cc page_timeline.cc callers.cc filter.cc hot_lines.cc lines.cc pattern.cc shares.cc text_report.cc tree.cc tree_printer.cc
          ${page_source}
  USES unspool_profile)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
target_sources(unspool_report PRIVATE
  exports/firefox.cc exports/firefox_tables.cc exports/gzip_stream.cc exports/llvm_sample.cc exports/pprof.cc
  exports/samples.cc exports/source_lines.cc exports/speedscope.cc exports/svg.cc)
target_include_directories(unspool_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(unspool_report PRIVATE ZLIB::ZLIB)
