#pragma once

// V8's tables from offsets in code to places in the source.

#include <cstdint>
#include <optional>
#include <span>

namespace unspool::target::v8 {

struct SourcePosition {
  int32_t offset = -1;    // in the script; negative if it is not known
  int32_t inlining = -1;  // an index among the code's inlined calls; negative in the function itself

  static SourcePosition unpack(uint64_t bits);
};

// The offset in bytecode of a function's entry, before its first instruction.
constexpr int32_t entry_offset = -1;

// That of the last entry at or before `code_offset`.
SourcePosition find_position(std::span<const uint8_t> table, int64_t code_offset);

// The bytecode that baseline code runs at `code_offset`. `sizes` has each bytecode's size at each of three scales.
std::optional<int32_t> find_bytecode_offset(std::span<const uint8_t> table, std::span<const uint8_t> bytecode,
                                            std::span<const uint8_t> sizes, uint64_t code_offset);

}  // namespace unspool::target::v8
