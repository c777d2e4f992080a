#pragma once

// An instruction's fields, with each compressed one expanded to the instruction that it stands for.

#include <cstdint>

#include "unwind/bytes/region.h"

namespace unspool::unwind {

enum class Opcode : uint8_t {
  illegal = 0,
  load = 0x03,
  load_float = 0x07,
  fence = 0x0f,
  with_immediate = 0x13,
  add_upper_to_pc = 0x17,
  word_with_immediate = 0x1b,
  store = 0x23,
  store_float = 0x27,
  atomic = 0x2f,
  with_registers = 0x33,
  load_upper = 0x37,
  word_with_registers = 0x3b,
  multiply_add = 0x43,
  multiply_subtract = 0x47,
  negated_multiply_subtract = 0x4b,
  negated_multiply_add = 0x4f,
  floating_point = 0x53,
  vector = 0x57,
  branch = 0x63,
  jump_to_register = 0x67,
  jump = 0x6f,
  system = 0x73,
  vector_crypto = 0x77,
};

struct Fields {
  Opcode opcode = Opcode::illegal;
  uint8_t funct3 = 0;
  uint8_t rd = 0;
  uint8_t rs1 = 0;
  uint8_t rs2 = 0;
  uint8_t funct7 = 0;
  uint8_t length = 0;  // 0 if it is not all in the code
  int32_t immediate = 0;

  bool is(Opcode wanted, unsigned wanted_funct3) const { return opcode == wanted && funct3 == wanted_funct3; }
};

Fields read_fields(const Region& code, uint64_t address);

}  // namespace unspool::unwind
