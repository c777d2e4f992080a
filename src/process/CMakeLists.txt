unspool_layer(process
  SOURCES address_space.cc binary.cc chain_follower.cc decompress.cc function_symbols.cc kernel_identity.cc live_memory.cc mapped_file.cc memory_image.cc
          lost_frame_pointer.cc module_store.cc procfs.cc remote_code.cc unwinder.cc
  USES unspool_flow LibLZMA::LibLZMA PkgConfig::DEFLATE PkgConfig::ZSTD)
