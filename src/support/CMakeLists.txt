find_package(fmt REQUIRED)
find_path(RAPIDJSON_HEADERS rapidjson/writer.h REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET GLOBAL libdeflate)

unspool_folder(support fmt::fmt PkgConfig::DEFLATE Threads::Threads ${CMAKE_DL_LIBS})
