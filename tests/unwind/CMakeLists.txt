unspool_test(unwind unspool_audit)
add_subdirectory(arch)
add_subdirectory(tables)
