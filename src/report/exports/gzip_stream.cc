#include "report/exports/gzip_stream.h"

#include <array>

#include "report/output.h"
#include "support/failure.h"

namespace unspool::report {

GzipStream::GzipStream(std::FILE* out) : out_(out) {
  constexpr int gzip_wrapper = 16;
  constexpr int memory_level = 8;
  const int status =
      deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_wrapper, memory_level, Z_DEFAULT_STRATEGY);
  if (status != Z_OK) throw Failure("cannot start zlib: {}", zError(status));
}

void GzipStream::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 1 << 14> packed;
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream_.avail_out = packed.size();
    deflate(&stream_, flush);
    put(out_, {packed.data(), packed.size() - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

}  // namespace unspool::report
