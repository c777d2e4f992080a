unspool_test(convert SOURCES chains_test.cc foreign_test.cc real_test.cc stacks.cc written_file.cc written_test.cc)
add_dependencies(convert_test unspool_tool unspool_programs)
