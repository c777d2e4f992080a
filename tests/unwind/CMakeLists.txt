unspool_test(unwind APART unspool_audit)
add_subdirectory(arch)
add_subdirectory(tables)
