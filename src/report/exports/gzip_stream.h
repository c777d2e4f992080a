#pragma once

#include <zlib.h>

#include <cstdio>
#include <string_view>

namespace unspool::report {

// Compresses into `out`, for speed rather than size.
class GzipStream {
 public:
  explicit GzipStream(std::FILE* out);
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() { deflateEnd(&stream_); }

  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush);

  std::FILE* out_;
  z_stream stream_ = {};
};

}  // namespace unspool::report
