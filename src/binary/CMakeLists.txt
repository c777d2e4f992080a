find_package(LibLZMA REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(DEBUGINFOD_HEADERS elfutils/debuginfod.h REQUIRED)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET GLOBAL libdw)

unspool_folder(binary unspool_unwind unspool_support
  LibLZMA::LibLZMA PkgConfig::DW PkgConfig::ZSTD ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY})
