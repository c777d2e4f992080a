unspool_test(sources unspool_sources)
add_subdirectory(perf_data)
add_subdirectory(core)
