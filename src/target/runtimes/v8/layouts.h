#pragma once

// V8's objects on x86-64, without pointer compression. Offsets count from an object's start, which is one byte below
// the tagged pointer to it.

#include <array>
#include <cstdint>
#include <string_view>

namespace unspool::target::v8 {

// Instance types. Where there are two, the second is that of the trusted heap.
struct Types {
  uint16_t map;
  uint16_t shared_info;
  uint16_t scope_info;
  uint16_t script;
  uint16_t bytecode;
  uint16_t interpreter_data;
  uint16_t code;
  uint16_t instructions;  // the object that holds machine code
  uint16_t deoptimization_data;
  uint16_t literals;
  std::array<uint16_t, 2> bytes;
};

// Of the commands that tell the deoptimizer how to rebuild frames. It is empty before Node used Maglev.
struct TranslationFormat {
  std::string_view operand_counts;  // a digit for each opcode
  uint8_t begin_opcode = 0;         // the first of two
};

struct Layout {
  uint32_t major;
  uint32_t minor;
  Types types;

  uint8_t closure_shared;
  uint8_t shared_scope;  // or its name, before it is compiled
  uint8_t shared_script;
  uint8_t shared_literal_id;  // 32 bits
  bool has_early_positions;   // a scope's start and end precede its variables, and its flags are no small integer
  uint8_t bytecode_positions;
  uint8_t bytecode_start;

  uint8_t instructions_start;
  uint8_t code_data;   // deoptimization data, or the bytecode of baseline code; the table of positions follows
  uint8_t code_flags;  // 32 bits, as is the next
  uint8_t code_size;
  uint8_t baseline_kind;      // Maglev's and TurboFan's follow
  uint8_t literals_index;     // in deoptimization data
  uint8_t safepoints_length;  // in a table of safepoints; the format of its entries follows

  uint8_t builtin_entry_size;  // in the table that describes the builtins
  uint8_t last_wasm_marker;    // frame types from that of WebAssembly up to this one are its helpers'
  TranslationFormat translations = {};
};

// clang-format off
constexpr std::array<Layout, 4> layouts = {{
    {10, 2, {250, 257, 256, 170, 195, 162, 240, 240, 179, 237, {194, 194}}, 24, 16, 32, 52, false, 32, 54, 128, 16, 48, 40, 11, 2, 0, 28, 11},
    {11, 3, {255, 262, 261, 167, 191, 159, 245, 252, 175, 240, {190, 190}}, 24, 16, 32, 52, false, 32, 54,  16, 16, 48, 56, 11, 2, 0, 32, 12},
    {12, 4, {264, 274, 272, 167, 205, 207, 206, 210, 213, 247, {186, 212}}, 32, 16, 32, 52, false, 24, 64,  32,  8, 48, 52, 10, 2, 0, 12, 12,
     {"5333213432103311111111111111111101111121", 12}},
    {13, 6, {272, 282, 280, 167, 186, 188, 187, 192, 193, 199, {217, 196}}, 32, 24, 40, 60, true,  24, 64,  32,  8, 52, 56, 10, 3, 4, 12, 13,
     {"643321343331003311101111111111111111101111121", 14}},
}};
// clang-format on

// Of instructions, in the heap and among the builtins.
constexpr uint64_t code_alignment = 64;

constexpr bool is_object(uint64_t word) { return (word & 7) == 1 && word >> 47 == 0 && word >> 12 != 0; }
constexpr int32_t small_integer(uint64_t word) { return static_cast<int32_t>(word >> 32); }

}  // namespace unspool::target::v8
