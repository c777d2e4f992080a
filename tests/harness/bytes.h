#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "unwind/bytes/region.h"

namespace unspool::test {

using Bytes = std::vector<uint8_t>;

// From pairs of hex digits, with spaces anywhere between them.
inline Bytes hex(std::string_view text) {
  Bytes bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != ' ')
      bytes.push_back(static_cast<uint8_t>(std::stoul(std::string(text.substr(i++, 2)), nullptr, 16)));
  }
  return bytes;
}

inline Bytes bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

inline Bytes little_endian(uint64_t value, unsigned size) {
  Bytes bytes(size);
  std::memcpy(bytes.data(), &value, size);
  return bytes;
}

inline Bytes operator+(Bytes left, const Bytes& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline Region region_of(const Bytes& bytes, uint64_t address = 0) { return {bytes.data(), bytes.size(), address}; }

}  // namespace unspool::test
