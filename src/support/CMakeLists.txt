find_package(fmt REQUIRED)
find_path(RAPIDJSON_HEADERS rapidjson/writer.h REQUIRED)

unspool_folder(support fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
