#pragma once

// Binary data that is kept in a string.

#include <cstdint>
#include <string>
#include <string_view>

#include "unwind/bytes/region.h"

namespace unspool {

inline Region region_of(std::string_view bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

// As it lies in memory.
template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace unspool
