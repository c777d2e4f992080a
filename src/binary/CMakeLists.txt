find_package(LibLZMA REQUIRED)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(DEBUGINFOD_HEADERS elfutils/debuginfod.h REQUIRED)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET GLOBAL libdw)

unspool_folder(binary unspool_unwind unspool_support
  LibLZMA::LibLZMA PkgConfig::DEFLATE PkgConfig::DW PkgConfig::ZSTD ZLIB::ZLIB ${IBERTY_LIBRARY})
