unspool_layer(check SOURCES row_text.cc table_listing.cc USES unspool_symbols)
