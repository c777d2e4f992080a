#include "sources/perf_data/byte_reader.h"

#include <algorithm>
#include <cstring>

namespace unspool::sources::perf_data {

bool ByteReader::skip(uint64_t count) {
  while (count > 0) {
    if (peek(1).empty()) return false;
    const uint64_t step = std::min(count, unread_.size);
    unread_ = {unread_.data + step, unread_.size - step, unread_.address + step};
    count -= step;
  }
  return true;
}

void ByteReader::refill(uint64_t count) {
  buffer_.resize(4 * longest_peek);
  if (!unread_.empty()) std::memmove(buffer_.data(), unread_.data, unread_.size);
  unread_.data = buffer_.data();
  while (unread_.size < count) {
    const size_t added = source_(std::span(buffer_).subspan(unread_.size));
    if (added == 0) return;
    unread_.size += added;
  }
}

}  // namespace unspool::sources::perf_data
