#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::sources::perf_data {

// Bytes in sequence: from memory, or through a buffer from a pipe or a decompressor.
class ByteReader {
 public:
  // Fills the start of its argument and says how much. 0 means that there is no more, at least for now.
  using Source = std::function<size_t(std::span<uint8_t>)>;

  static constexpr uint64_t longest_peek = 1 << 16;

  explicit ByteReader(const Region& bytes) : unread_(bytes) {}
  explicit ByteReader(Source source) : source_(std::move(source)) {}

  // The next `count` bytes, or all that are left. Their address is their position.
  Region peek(uint64_t count) {
    if (unread_.size < count && source_) refill(count);
    return unread_.from(unread_.address, count);
  }

  // False if there were fewer.
  bool skip(uint64_t count);

  uint64_t position() const { return unread_.address; }

  // Whether peeked bytes outlast the next call.
  bool is_in_memory() const { return !source_; }

 private:
  void refill(uint64_t count);

  Source source_;
  std::vector<uint8_t> buffer_;
  Region unread_;
};

}  // namespace unspool::sources::perf_data
