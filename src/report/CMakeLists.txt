unspool_folder(report unspool_profile)

set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page.cc)
file(GLOB page_parts CONFIGURE_DEPENDS page/web/*)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/web/embed.cmake
  DEPENDS ${page_parts}
  COMMENT "Embedding the flame graph page"
  VERBATIM)
target_sources(unspool_report PRIVATE ${page_source})
