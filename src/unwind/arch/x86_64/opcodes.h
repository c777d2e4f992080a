#pragma once

// For each x86-64 opcode: which bytes follow it, and which general registers it writes. Where that depends on a
// prefix or on ModRM's reg field, the table has the usual case and encoding.cc the rest.

#include <array>
#include <cstdint>
#include <initializer_list>

#include "unwind/arch/x86_64/traits.h"

namespace unspool::x86_64 {

// Flags of a form. The low 16 bits are registers that are written without being named, by DWARF number.
constexpr uint32_t ax = 1U << X86_64::rax;
constexpr uint32_t cx = 1U << X86_64::rcx;
constexpr uint32_t dx = 1U << X86_64::rdx;
constexpr uint32_t bx = 1U << X86_64::rbx;
constexpr uint32_t si = 1U << X86_64::rsi;
constexpr uint32_t di = 1U << X86_64::rdi;
constexpr uint32_t implicit_registers = 0xffff;

constexpr uint32_t valid = 1U << 16;
constexpr uint32_t modrm = 1U << 17;
constexpr uint32_t to_reg = 1U << 18;     // writes the register in ModRM's reg field
constexpr uint32_t to_rm = 1U << 19;      // writes ModRM's other operand
constexpr uint32_t to_opcode = 1U << 20;  // writes the register in the opcode's low bits
constexpr uint32_t to_vvvv = 1U << 21;    // writes the register in the VEX prefix
constexpr uint32_t byte_sized = 1U << 22;
constexpr uint32_t repeatable = 1U << 23;  // counts rcx down under a rep prefix

constexpr uint32_t imm8 = 1U << 24;
constexpr uint32_t imm16 = 1U << 25;
constexpr uint32_t imm32 = 1U << 26;
constexpr uint32_t imm_operand = 1U << 27;  // 2 or 4 bytes
constexpr uint32_t imm_full = 1U << 28;     // 2, 4 or 8 bytes
constexpr uint32_t imm_address = 1U << 29;  // 4 or 8 bytes

struct OpcodeMap {
  std::array<uint32_t, 256> forms = {};

  constexpr void range(unsigned first, unsigned last, uint32_t form) {
    for (unsigned opcode = first; opcode <= last; ++opcode) forms[opcode] = valid | form;
  }
  constexpr void each(std::initializer_list<unsigned> opcodes, uint32_t form) {
    for (const unsigned opcode : opcodes) forms[opcode] = valid | form;
  }
  // An opcode for bytes, followed by the same for wider operands.
  constexpr void pairs(std::initializer_list<unsigned> opcodes, uint32_t form, bool has_immediate = false) {
    for (const unsigned opcode : opcodes) {
      forms[opcode] = valid | form | byte_sized | (has_immediate ? imm8 : 0);
      forms[opcode + 1] = valid | form | (has_immediate ? imm_operand : 0);
    }
  }
  constexpr void invalid(std::initializer_list<unsigned> opcodes) {
    for (const unsigned opcode : opcodes) forms[opcode] = 0;
  }
};

inline constexpr OpcodeMap one_byte_map = [] {
  OpcodeMap map;
  for (unsigned row = 0x00; row < 0x38; row += 8) {  // add, or, adc, sbb, and, sub, xor
    map.pairs({row}, modrm | to_rm);
    map.pairs({row + 2}, modrm | to_reg);
    map.pairs({row + 4}, ax, true);
  }
  map.pairs({0x38, 0x3a, 0x84}, modrm);  // cmp, test
  map.pairs({0x3c, 0xa8}, 0, true);
  map.range(0x50, 0x57, 0);          // push
  map.range(0x58, 0x5f, to_opcode);  // pop
  map.each({0x63, 0x8d}, modrm | to_reg);
  map.each({0x68}, imm_operand);
  map.each({0x69}, modrm | to_reg | imm_operand);
  map.each({0x6b}, modrm | to_reg | imm8);
  map.each({0x6a, 0xcd, 0xe3, 0xe6, 0xe7, 0xeb}, imm8);
  map.range(0x70, 0x7f, imm8);  // conditional jumps
  map.pairs({0x80, 0xc6}, modrm | to_rm, true);
  map.each({0x83, 0xc1}, modrm | to_rm | imm8);
  map.each({0xc0}, modrm | to_rm | imm8 | byte_sized);
  map.pairs({0x86}, modrm | to_reg | to_rm);
  map.pairs({0x88, 0xd0, 0xd2, 0xf6, 0xfe}, modrm | to_rm);
  map.pairs({0x8a}, modrm | to_reg);
  map.each({0x8c, 0x8f}, modrm | to_rm);
  map.each({0x8e}, modrm);
  map.range(0x90, 0x97, to_opcode | ax);  // xchg
  map.each({0x98, 0x9f, 0xd7, 0xec, 0xed}, ax);
  map.each({0x99}, dx);
  map.each({0x9b, 0x9c, 0x9d, 0x9e, 0xc3, 0xc9, 0xcb, 0xcc, 0xcf, 0xee, 0xef, 0xf1, 0xf4, 0xf5}, 0);
  map.range(0xf8, 0xfd, 0);
  map.pairs({0xa0}, imm_address | ax);
  map.pairs({0xa2}, imm_address);
  map.pairs({0xa4, 0xa6}, repeatable | si | di);  // string instructions
  map.pairs({0x6c, 0xaa, 0xae}, repeatable | di);
  map.pairs({0x6e}, repeatable | si);
  map.pairs({0xac}, repeatable | si | ax);
  map.range(0xb0, 0xb7, to_opcode | imm8 | byte_sized);
  map.range(0xb8, 0xbf, to_opcode | imm_full);
  map.each({0xc2, 0xca}, imm16);
  map.each({0xc8}, imm16 | imm8);  // enter
  map.range(0xd8, 0xdf, modrm);    // x87
  map.range(0xe0, 0xe2, imm8 | cx);
  map.each({0xe4, 0xe5}, imm8 | ax);
  map.each({0xe8, 0xe9}, imm32);
  return map;
}();

// What the 0f map means both with and without a VEX or EVEX prefix.
inline constexpr OpcodeMap vector_0f_map = [] {
  OpcodeMap map;
  map.range(0x10, 0xff, modrm);
  map.each({0x2c, 0x2d, 0x50, 0xd7}, modrm | to_reg);
  map.each({0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc6}, modrm | imm8);
  map.each({0x77}, 0);
  map.each({0x7e}, modrm | to_rm);
  map.each({0x78, 0x79, 0x93}, modrm | to_reg);
  map.each({0xc5}, modrm | to_reg | imm8);
  return map;
}();

inline constexpr OpcodeMap legacy_0f_map = [] {
  OpcodeMap map = vector_0f_map;
  map.each({0x00, 0x20, 0x21, 0xa5, 0xab, 0xad, 0xb3, 0xbb, 0xc7}, modrm | to_rm);
  map.each({0x02, 0x03, 0xaf, 0xb2, 0xb4, 0xb5, 0xb6, 0xb7, 0xb8, 0xbc, 0xbd, 0xbe, 0xbf}, modrm | to_reg);
  map.each({0x01, 0x0d, 0x78, 0x79}, modrm);
  map.each({0x05}, ax | cx | 1U << X86_64::r11);  // syscall
  map.each({0x06, 0x07, 0x08, 0x09, 0x0b, 0x0e, 0x30, 0x34, 0x35, 0xa0, 0xa1, 0xa8, 0xa9, 0xaa}, 0);
  map.each({0x0f}, modrm | imm8);
  map.each({0x31, 0x32, 0x33}, ax | dx);
  map.each({0x37, 0xa2}, ax | bx | cx | dx);  // getsec, cpuid
  map.range(0x40, 0x4f, modrm | to_reg);      // cmov
  map.range(0x80, 0x8f, imm32);               // conditional jumps
  map.range(0x90, 0x9f, modrm | to_rm | byte_sized);
  map.each({0xa4, 0xac, 0xba}, modrm | to_rm | imm8);
  map.each({0xa6, 0xa7}, modrm | ax | cx | dx | si | di);  // VIA PadLock
  map.pairs({0xb0}, modrm | to_rm | ax);
  map.pairs({0xc0}, modrm | to_reg | to_rm);
  map.range(0xc8, 0xcf, to_opcode);
  map.invalid({0x24, 0x25, 0x26, 0x27, 0x36, 0x39, 0x3b, 0x3c, 0x3d, 0x3e, 0x3f, 0x7a, 0x7b});
  return map;
}();

}  // namespace unspool::x86_64
