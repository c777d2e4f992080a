unspool_test(process SOURCES address_space_test.cc file_bytes_test.cc module_store_test.cc USES unspool_process)
