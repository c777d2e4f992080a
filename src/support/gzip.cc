#include "support/gzip.h"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace unspool {

std::string gzipped(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), bytes.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);  // most of its pages are never touched
  return {packed.get(), libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(), packed.get(), room)};
}

}  // namespace unspool
