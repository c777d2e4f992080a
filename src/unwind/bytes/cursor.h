#pragma once

#include <cstdint>
#include <cstring>

#include "unwind/bytes/region.h"

namespace unspool {

// Reads little-endian data from a region. A read past the end yields zero and leaves the cursor failed and at its
// end, so a parser may read a whole structure and ask ok() once.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(const Region& region)
      : next_(region.data), end_(region.data + region.size), end_address_(region.end()) {}

  bool ok() const { return ok_; }
  bool at_end() const { return next_ == end_; }
  uint64_t remaining() const { return end_ - next_; }
  uint64_t address() const { return end_address_ - remaining(); }
  Region rest() const { return {next_, remaining(), address()}; }

  void fail() {
    asm volatile("");  // stays a branch: as a conditional move, every read would wait for the checks before it
    ok_ = false;
    next_ = end_;
  }

  template <class T>
  T read() {
    T value = {};
    if (remaining() < sizeof(T)) [[unlikely]] {
      fail();
      return value;
    }
    std::memcpy(&value, next_, sizeof(T));
    next_ += sizeof(T);
    return value;
  }

  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }
  uint8_t peek() const { return at_end() ? 0 : *next_; }

  // An integer of 1, 2, 4 or 8 bytes.
  int64_t signed_integer(unsigned size) {
    switch (size) {
      case 1: return read<int8_t>();
      case 2: return read<int16_t>();
      case 4: return read<int32_t>();
      case 8: return read<int64_t>();
      default: fail(); return 0;
    }
  }

  uint64_t unsigned_integer(unsigned size) {
    const uint64_t value = signed_integer(size);
    return size < 8 ? value & ((uint64_t{1} << size * 8) - 1) : value;
  }

  uint64_t uleb() { return leb<false>(); }
  int64_t sleb() { return static_cast<int64_t>(leb<true>()); }

  Region take(uint64_t count) {
    if (count > remaining()) {
      fail();
      return {};
    }
    const Region taken = {next_, count, address()};
    next_ += count;
    return taken;
  }

  void skip(uint64_t count) { take(count); }

  // The bytes before the next zero, which is consumed too.
  Region zero_terminated() {
    uint64_t length = 0;
    while (length < remaining() && next_[length] != 0) ++length;
    const Region text = take(length);
    skip(1);
    return text;
  }

 private:
  template <bool Signed>
  uint64_t leb() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = u8();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) [[likely]] {
        const bool negative = Signed && (byte & 0x40) != 0 && shift + 7 < 64;
        return negative ? value | ~uint64_t{0} << (shift + 7) : value;
      }
    }
    fail();
    return 0;
  }

  const uint8_t* next_ = nullptr;
  const uint8_t* end_ = nullptr;
  uint64_t end_address_ = 0;
  bool ok_ = true;
};

}  // namespace unspool
