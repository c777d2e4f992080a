#include "target/runtimes/hotspot/reading.h"

#include <array>

namespace unspool::target::hotspot {

std::vector<uint8_t> read_bytes(Memory& memory, uint64_t address, uint64_t size) {
  constexpr uint64_t largest = 8 << 20;
  if (size == 0 || size > largest || !memory.read_value<uint8_t>(address + size - 1)) return {};
  std::vector<uint8_t> bytes(size);
  if (memory.read(address, bytes).size != size) return {};
  return bytes;
}

std::string read_c_string(Memory& memory, uint64_t address) {
  constexpr size_t longest = 128;
  std::string text;
  while (text.size() < longest) {
    std::array<uint8_t, 1> buffer = {};
    const Region bytes = memory.view(address, buffer).from(address, longest);
    if (bytes.empty()) break;
    for (const uint8_t byte : std::span(bytes.data, bytes.size)) {
      if (byte == 0) return text;
      if (byte < ' ' || byte > '~') return "";
      text += static_cast<char>(byte);
    }
    address += bytes.size;
  }
  return "";
}

uint32_t read_unsigned5(Cursor& cursor, unsigned version) {
  constexpr uint32_t first_continued = 192;
  const uint32_t excess = version >= 20 ? 1 : 0;
  uint32_t sum = 0;
  for (unsigned shift = 0; shift <= 24; shift += 6) {
    const uint32_t byte = cursor.u8();
    if (byte < excess) cursor.fail();
    sum += (byte - excess) << shift;
    if (byte < first_continued) break;
  }
  return sum;
}

}  // namespace unspool::target::hotspot
