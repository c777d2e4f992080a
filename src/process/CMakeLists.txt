unspool_layer(process
  SOURCES address_space.cc binary.cc decompress.cc memory_image.cc module_store.cc procfs.cc remote_code.cc unwinder.cc
  USES unspool_unwind unspool_support ZLIB::ZLIB PkgConfig::ZSTD)
