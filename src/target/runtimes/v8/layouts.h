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
    {.major = 10, .minor = 2,
     .types = {.map = 250, .shared_info = 257, .scope_info = 256, .script = 170, .bytecode = 195,
               .interpreter_data = 162, .code = 240, .instructions = 240,
               .deoptimization_data = 179, .literals = 237, .bytes = {194, 194}},
     .closure_shared = 24, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .has_early_positions = false, .bytecode_positions = 32, .bytecode_start = 54,
     .instructions_start = 128, .code_data = 16, .code_flags = 48, .code_size = 40,
     .baseline_kind = 11, .literals_index = 2, .safepoints_length = 0,
     .builtin_entry_size = 28, .last_wasm_marker = 11},
    {.major = 11, .minor = 3,
     .types = {.map = 255, .shared_info = 262, .scope_info = 261, .script = 167, .bytecode = 191,
               .interpreter_data = 159, .code = 245, .instructions = 252,
               .deoptimization_data = 175, .literals = 240, .bytes = {190, 190}},
     .closure_shared = 24, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .has_early_positions = false, .bytecode_positions = 32, .bytecode_start = 54,
     .instructions_start = 16, .code_data = 16, .code_flags = 48, .code_size = 56,
     .baseline_kind = 11, .literals_index = 2, .safepoints_length = 0,
     .builtin_entry_size = 32, .last_wasm_marker = 12},
    {.major = 12, .minor = 4,
     .types = {.map = 264, .shared_info = 274, .scope_info = 272, .script = 167, .bytecode = 205,
               .interpreter_data = 207, .code = 206, .instructions = 210,
               .deoptimization_data = 213, .literals = 247, .bytes = {186, 212}},
     .closure_shared = 32, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .has_early_positions = false, .bytecode_positions = 24, .bytecode_start = 64,
     .instructions_start = 32, .code_data = 8, .code_flags = 48, .code_size = 52,
     .baseline_kind = 10, .literals_index = 2, .safepoints_length = 0,
     .builtin_entry_size = 12, .last_wasm_marker = 12,
     .translations = {"5333213432103311111111111111111101111121", 12}},
    {.major = 13, .minor = 6,
     .types = {.map = 272, .shared_info = 282, .scope_info = 280, .script = 167, .bytecode = 186,
               .interpreter_data = 188, .code = 187, .instructions = 192,
               .deoptimization_data = 193, .literals = 199, .bytes = {217, 196}},
     .closure_shared = 32, .shared_scope = 24, .shared_script = 40, .shared_literal_id = 60,
     .has_early_positions = true, .bytecode_positions = 24, .bytecode_start = 64,
     .instructions_start = 32, .code_data = 8, .code_flags = 52, .code_size = 56,
     .baseline_kind = 10, .literals_index = 3, .safepoints_length = 4,
     .builtin_entry_size = 12, .last_wasm_marker = 13,
     .translations = {"643321343331003311101111111111111111101111121", 14}},
}};
// clang-format on

// Of instructions, in the heap and among the builtins.
constexpr uint64_t code_alignment = 64;

constexpr bool is_object(uint64_t word) { return (word & 7) == 1 && word >> 47 == 0 && word >> 12 != 0; }
constexpr int32_t small_integer(uint64_t word) { return static_cast<int32_t>(word >> 32); }

}  // namespace unspool::target::v8
