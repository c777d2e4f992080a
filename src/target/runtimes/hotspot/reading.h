#pragma once

// Reading the virtual machine's memory, and its compressed streams.

#include <cstdint>
#include <string>
#include <vector>

#include "target/memory.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target::hotspot {

// 0 if it cannot be read.
template <class Value = uint64_t>
Value field(Memory& memory, uint64_t address) {
  return memory.read_value<Value>(address).value_or(0);
}

// 0 if it lies outside.
template <class Value = uint64_t>
Value field(const Region& bytes, uint64_t address) {
  Value value = 0;
  bytes.read(address, value);
  return value;
}

inline Region region_of(const std::vector<uint8_t>& bytes, uint64_t address = 0) {
  return {bytes.data(), bytes.size(), address};
}

// Empty unless all can be read, and `size` is within the bound on any one structure.
std::vector<uint8_t> read_bytes(Memory& memory, uint64_t address, uint64_t size);

// Empty unless it is short and printable.
std::string read_c_string(Memory& memory, uint64_t address);

// A number in HotSpot's UNSIGNED5 coding. From JDK 20 on, each byte is stored plus one.
uint32_t read_unsigned5(Cursor& cursor, unsigned version);

}  // namespace unspool::target::hotspot
