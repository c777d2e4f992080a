unspool_test(fleet SOURCES clickhouse_server.cc clickhouse_test.cc USES unspool_fleet)
