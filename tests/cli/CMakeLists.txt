find_package(nlohmann_json REQUIRED)

unspool_test(cli
  SOURCES binaries_test.cc call_paths.cc command_test.cc engines_test.cc frames_test.cc processes_test.cc recorder.cc
          frame_pointers_test.cc sframe_test.cc signal_engine_test.cc
          advice_test.cc background_test.cc harmless_test.cc other_files_test.cc
          shares_test.cc
          tableless_test.cc trace_test.cc
          thread_orders_test.cc trace_harm_test.cc trace_times_test.cc
  USES nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE UNSPOOL_VERSION="${PROJECT_VERSION}" CMAKE_COMMAND="${CMAKE_COMMAND}")
add_dependencies(cli_test unspool_tool unspool_programs unspool_shared unspool_static unspool_execinfo)
