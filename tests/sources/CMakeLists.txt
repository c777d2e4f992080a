unspool_test(sources unspool_collect unspool_static)
target_sources(sources_test PRIVATE ${PROJECT_SOURCE_DIR}/src/preload/ring_writer.cc)
add_subdirectory(perf_data)
