unspool_test(packaging)
target_compile_definitions(packaging_test PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}" CPACK_COMMAND="${CMAKE_CPACK_COMMAND}")
add_dependencies(packaging_test unspool_man_pages unspool_shared unspool_static unspool_execinfo
  unspool_execinfo_static unspool_crash unspool_programs)
