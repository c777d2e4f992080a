#pragma once

// The hash behind a store's keys. It is part of the format: agents of different versions must agree on it.

#include <cstdint>
#include <string_view>

namespace unspool::store {

constexpr uint64_t extend_key(uint64_t key, uint64_t word) {
  key = (key ^ word) * 0x9e3779b97f4a7c15 + 1;
  key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
  return key ^ key >> 32;
}

constexpr uint64_t key_of(std::string_view text, uint64_t key = 1) {
  for (const char letter : text) key = extend_key(key, static_cast<uint8_t>(letter));
  return key;
}

}  // namespace unspool::store
