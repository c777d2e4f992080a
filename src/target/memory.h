#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "unwind/bytes/region.h"

namespace unspool::target {

// The memory of another process, whether that is running, copied or dead.
class Memory {
 public:
  virtual ~Memory() = default;

  // Bytes that include `address`, or none if it cannot be read. Those that this process already holds are given where
  // they are, and may start earlier. Others are read into `buffer`, from `address` on.
  virtual Region view(uint64_t address, std::span<uint8_t> buffer) = 0;

  // Fills as much of `buffer` as one view gives, and returns that part.
  Region read(uint64_t address, std::span<uint8_t> buffer) {
    const Region bytes = view(address, buffer).from(address, buffer.size());
    if (bytes.data != buffer.data()) std::copy_n(bytes.data, bytes.size, buffer.data());
    return {buffer.data(), bytes.size, address};
  }

  template <class Value>
  std::optional<Value> read_value(uint64_t address) {
    uint8_t buffer[sizeof(Value)];
    Value value;
    return view(address, buffer).read(address, value) ? std::optional(value) : std::nullopt;
  }
};

}  // namespace unspool::target
