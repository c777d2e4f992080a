find_library(ZYDIS_LIBRARY Zydis REQUIRED)

unspool_test(arch SOURCES listing.cc llvm_test.cc x86_64_test.cc USES unspool_process ${ZYDIS_LIBRARY})
