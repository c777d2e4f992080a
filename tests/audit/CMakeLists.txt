add_subdirectory(check)
add_subdirectory(tables)
add_subdirectory(verify)
