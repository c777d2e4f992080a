unspool_test(symbols SOURCES symbols_test.cc USES unspool_symbols)
