#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace unspool::preload {

// A path in /proc, put together without snprintf(), which is not async-signal-safe. It must fit in 63 bytes.
class ShortPath {
 public:
  explicit ShortPath(std::string_view start) { text(start); }

  ShortPath& text(std::string_view part) {
    for (const char letter : part) letters_[size_++] = letter;
    return *this;
  }
  ShortPath& decimal(uint64_t value) { return number(value, 10); }
  ShortPath& hex(uint64_t value) { return number(value, 16); }

  const char* c_str() const { return letters_.data(); }

 private:
  ShortPath& number(uint64_t value, unsigned base) {
    const size_t first = size_;
    do {
      letters_[size_++] = "0123456789abcdef"[value % base];
      value /= base;
    } while (value != 0);
    std::reverse(letters_.data() + first, letters_.data() + size_);
    return *this;
  }

  std::array<char, 64> letters_ = {};
  size_t size_ = 0;
};

}  // namespace unspool::preload
