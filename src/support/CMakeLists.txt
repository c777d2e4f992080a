unspool_layer(support SOURCES file.cc text.cc USES fmt::fmt)
