find_package(SQLite3 REQUIRED)
# libcurl is loaded when it is needed.
find_path(CURL_HEADERS curl/curl.h REQUIRED)

unspool_folder(store unspool_profile PkgConfig::ZSTD SQLite::SQLite3)
