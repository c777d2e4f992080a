#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace unspool {

// Bytes that are safe to read, and the address that they have in the program or file that they describe.
struct Region {
  const uint8_t* data = nullptr;
  uint64_t size = 0;
  uint64_t address = 0;

  bool empty() const { return size == 0; }
  uint64_t end() const { return address + size; }
  bool contains(uint64_t at) const { return at - address < size; }
  bool contains(uint64_t at, uint64_t count) const { return count <= size && at - address <= size - count; }

  // At most `count` bytes from `at` on; empty if `at` is outside.
  Region from(uint64_t at, uint64_t count = UINT64_MAX) const {
    if (!contains(at)) return {};
    const uint64_t rest = end() - at;
    return {data + (at - address), count < rest ? count : rest, at};
  }

  // What to add to an address to find its byte in this process.
  uint64_t to_host() const { return reinterpret_cast<uint64_t>(data) - address; }

  Region moved_to(uint64_t new_address) const { return {data, size, new_address}; }

  template <class T>
  bool read(uint64_t at, T& value) const {
    if (!contains(at, sizeof(T))) return false;
    std::memcpy(&value, data + (at - address), sizeof(T));
    return true;
  }

  // Whether the bytes at `at` are those of a string literal, without its terminator.
  template <size_t Size>
  bool matches(uint64_t at, const char (&pattern)[Size]) const {
    return contains(at, Size - 1) && __builtin_memcmp(data + (at - address), pattern, Size - 1) == 0;
  }
};

// The word at an address of this process that the caller has checked.
inline uint64_t word_at(uint64_t address) {
  uint64_t word = 0;
  std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
  return word;
}

}  // namespace unspool
