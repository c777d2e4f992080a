unspool_test(sources unspool_collect)
add_subdirectory(perf_data)
