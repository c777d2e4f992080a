add_executable(unspool_tool agent.cc check.cc command.cc convert.cc input.cc main.cc naming.cc record.cc recording.cc
  report.cc stack.cc store.cc stores.cc symbolize.cc tables.cc trace.cc verify.cc)
unspool_configure(unspool_tool)
unspool_precompile_headers(unspool_tool)
set_target_properties(unspool_tool PROPERTIES OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(unspool_tool PRIVATE UNSPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(unspool_tool PRIVATE unspool_fleet unspool_trace unspool_report unspool_check unspool_verify CLI11::CLI11)
install(TARGETS unspool_tool)
