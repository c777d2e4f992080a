#pragma once

#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool::x86_64 {

// The fields of one instruction. Registers have their DWARF numbers.
struct Encoding {
  uint8_t length = 0;
  uint8_t map = 0;  // 0: one byte; 1: 0f; 2: 0f 38; 3: 0f 3a; higher ones only under EVEX and XOP
  uint8_t opcode = 0;
  uint8_t extension = 0;  // ModRM's reg field, where it extends the opcode
  bool vector = false;    // has a VEX, EVEX or XOP prefix
  bool wide = false;      // 64-bit operands
  bool short_operand = false;
  bool odd_address = false;  // 32-bit, or in the fs or gs segment
  bool no_track = false;
  bool rip_relative = false;
  uint8_t reg = no_register;   // from ModRM, or the opcode's low bits
  uint8_t rm = no_register;    // ModRM's other operand, if it is a register
  uint8_t base = no_register;  // and if it is memory
  uint8_t index = no_register;
  uint8_t scale = 1;
  int32_t displacement = 0;
  uint32_t written = 0;  // general registers, apart from what pushing and popping does to rsp and rbp
  int64_t immediate = 0;

  bool is_register_plus_offset() const { return base != no_register && index == no_register && !odd_address; }
};

bool parse(const Region& code, uint64_t address, Encoding& encoding);

}  // namespace unspool::x86_64
