unspool_layer(fleet
  SOURCES totals.cc
  USES unspool_symbols)

# libcurl is loaded when it is needed.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
target_sources(unspool_fleet PRIVATE clickhouse.cc clickhouse_address.cc clickhouse_connection.cc clickhouse_schema.cc
  http.cc)
