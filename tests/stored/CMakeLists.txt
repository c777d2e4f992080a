unspool_test(stored SOURCES stored_test.cc)
add_dependencies(stored_test unspool_tool)
