unspool_test(preload unspool_sources unspool_static)
target_sources(preload_test PRIVATE ${PROJECT_SOURCE_DIR}/src/preload/ring_writer.cc)
