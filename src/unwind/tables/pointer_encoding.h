#pragma once

// The DW_EH_PE encodings of .eh_frame and .eh_frame_hdr: a format in the low four bits, a base in the next three.

#include <cstdint>

#include "unwind/bytes/cursor.h"
#include "unwind/elf/image.h"

namespace unspool::pointer_encoding {

constexpr uint8_t absolute = 0x00;
constexpr uint8_t uleb128 = 0x01;
constexpr uint8_t udata2 = 0x02;
constexpr uint8_t udata4 = 0x03;
constexpr uint8_t udata8 = 0x04;
constexpr uint8_t signed_absolute = 0x08;
constexpr uint8_t sleb128 = 0x09;
constexpr uint8_t sdata2 = 0x0a;
constexpr uint8_t sdata4 = 0x0b;
constexpr uint8_t sdata8 = 0x0c;

constexpr uint8_t pc_relative = 0x10;
constexpr uint8_t text_relative = 0x20;
constexpr uint8_t data_relative = 0x30;
constexpr uint8_t function_relative = 0x40;
constexpr uint8_t aligned = 0x50;
constexpr uint8_t base_mask = 0x70;

constexpr uint8_t indirect = 0x80;
constexpr uint8_t omitted = 0xff;

// On the 64-bit Linux ABIs the text base is zero, and so is the data base outside .eh_frame_hdr.
struct Bases {
  const ElfImage* image = nullptr;  // what an indirect pointer points into
  uint64_t data = 0;
  uint64_t function = 0;
};

// The number alone, with no base added. An unknown format fails the cursor.
inline uint64_t read_number(Cursor& cursor, uint8_t encoding) {
  if ((encoding & 0x0f) == sdata4) [[likely]]
    return cursor.read<int32_t>();
  if (encoding == aligned) cursor.skip(-cursor.address() & 7);
  switch (encoding & 0x0f) {
    case uleb128: return cursor.uleb();
    case sleb128: return cursor.sleb();
    case udata2: return cursor.u16();
    case sdata2: return cursor.read<int16_t>();
    case udata4: return cursor.u32();
    case absolute:
    case signed_absolute:
    case udata8:
    case sdata8: return cursor.u64();
    default: cursor.fail(); return 0;
  }
}

// A stored zero is the null pointer, whatever the base.
inline uint64_t read_pointer(Cursor& cursor, uint8_t encoding, const Bases& bases) {
  const uint64_t field = cursor.address();
  uint64_t pointer = read_number(cursor, encoding);
  if (pointer == 0) return 0;
  switch (encoding & base_mask) {
    case pc_relative: pointer += field; break;
    case data_relative: pointer += bases.data; break;
    case function_relative: pointer += bases.function; break;
    case absolute:
    case text_relative:
    case aligned: break;
    default: cursor.fail();
  }
  if ((encoding & indirect) != 0 && (bases.image == nullptr || !bases.image->load_at(pointer).read(pointer, pointer))) {
    cursor.fail();
  }
  return pointer;
}

}  // namespace unspool::pointer_encoding
