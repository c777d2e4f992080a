# libcurl is loaded when it is needed.
find_path(CURL_HEADERS curl/curl.h REQUIRED)

unspool_layer(fleet
  SOURCES agent.cc central_namer.cc cgroup_names.cc local_queries.cc local_store.cc scope_sampler.cc shipper.cc
          totals.cc watcher.cc window_maker.cc
          clickhouse.cc clickhouse_address.cc clickhouse_answer.cc clickhouse_connection.cc clickhouse_schema.cc http.cc
          packed_stack.cc stack_tree.cc
  USES unspool_symbols PkgConfig::ZSTD)
