unspool_layer(support SOURCES file.cc file_bytes.cc text.cc USES fmt::fmt)
