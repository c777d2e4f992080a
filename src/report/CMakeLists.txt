find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

unspool_folder(report unspool_profile)
target_include_directories(unspool_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page.cc)
file(GLOB page_parts CONFIGURE_DEPENDS page/web/*)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/web/embed.cmake
  DEPENDS ${page_parts}
  COMMENT "Embedding the flame graph page"
  VERBATIM)
target_sources(unspool_report PRIVATE ${page_source})
