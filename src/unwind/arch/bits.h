#pragma once

// The fields of an instruction word.

#include <cstdint>

namespace unspool {

constexpr uint32_t bits(uint32_t word, unsigned high, unsigned low) { return word >> low & ((2U << (high - low)) - 1); }
constexpr bool bit(uint32_t word, unsigned position) { return (word >> position & 1) != 0; }

constexpr int64_t sign_extended(uint64_t value, unsigned width) {
  return static_cast<int64_t>(value << (64 - width)) >> (64 - width);
}

constexpr int64_t signed_bits(uint32_t word, unsigned high, unsigned low) {
  return sign_extended(bits(word, high, low), high - low + 1);
}

// 0, which is no valid instruction, if it is not in `code`.
template <class Word, class Code>
Word word_in(const Code& code, uint64_t address) {
  Word word = 0;
  code.read(address, word);
  return word;
}

}  // namespace unspool
