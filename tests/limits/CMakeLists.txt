unspool_test(limits SOURCES memory_test.cc perf_data_test.cc stacks_test.cc tables_test.cc)
add_dependencies(limits_test unspool_tool)
