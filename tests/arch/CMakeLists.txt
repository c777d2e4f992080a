find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_test(arch SOURCES x86_64_test.cc USES unspool_process ${ZYDIS_LIBRARY})
