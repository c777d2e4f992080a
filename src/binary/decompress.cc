#include "binary/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <new>

#include "unwind/bytes/cursor.h"

namespace unspool::binary {
namespace {

constexpr uint32_t zstd_type = 2;  // ELFCOMPRESS_ZSTD, which older headers lack

constexpr uint64_t max_decompressed_size = uint64_t{1} << 30;

// No unwind table or debug section shrinks more than this, and zlib cannot.
constexpr uint64_t max_ratio = 1100;

constexpr uint64_t max_xz_memory = 128 << 20;  // twice what `xz -9` asks for

// libdeflate takes under half of zlib's time.
bool inflate(const Region& input, std::vector<uint8_t>& output) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  return libdeflate_zlib_decompress(state.get(), input.data, input.size, output.data(), output.size(), nullptr) ==
         LIBDEFLATE_SUCCESS;
}

bool has_old_header(const Section& section) {
  return section.name.starts_with(".zdebug") && section.bytes.matches(section.bytes.address, "ZLIB");
}

}  // namespace

bool is_compressed(const Section& section) {
  return (section.header.sh_flags & SHF_COMPRESSED) != 0 || has_old_header(section);
}

std::optional<std::vector<uint8_t>> decompress(const Section& section) {
  Cursor cursor(section.bytes);
  Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB};
  if (has_old_header(section)) {
    cursor.skip(4);
    header.ch_size = __builtin_bswap64(cursor.u64());
  } else {
    header = cursor.read<Elf64_Chdr>();
  }
  const Region input = cursor.rest();
  if (header.ch_size > max_decompressed_size || header.ch_size / max_ratio > input.size) return std::nullopt;

  std::vector<uint8_t> output(header.ch_size);
  size_t size = output.size();
  if (header.ch_type == zstd_type) {
    size = ZSTD_decompress(output.data(), output.size(), input.data, input.size);
  } else if (header.ch_type != ELFCOMPRESS_ZLIB || !inflate(input, output)) {
    return std::nullopt;
  }
  if (size != output.size()) return std::nullopt;
  return output;
}

std::optional<std::vector<uint8_t>> decompress_xz(const Region& input) {
  const uint64_t limit = std::min(max_decompressed_size, input.size * max_ratio);
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> ender(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, max_xz_memory, 0);
  stream.next_in = input.data;
  stream.avail_in = input.size;
  std::vector<uint8_t> output;
  while (status == LZMA_OK && stream.total_out < limit) {
    output.resize(std::min(limit, 2 * stream.total_out + 4 * input.size));
    stream.next_out = output.data() + stream.total_out;
    stream.avail_out = output.size() - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
  output.resize(stream.total_out);
  return status == LZMA_STREAM_END ? std::optional(std::move(output)) : std::nullopt;
}

}  // namespace unspool::binary
