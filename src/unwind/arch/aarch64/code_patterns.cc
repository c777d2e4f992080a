// A switch loads an entry, adds it to a base and jumps there:
//   GCC    ldrb w0, [table, index, uxtw];  adr x1, base;  add x0, x1, w0, sxtb #2;  br x0
//   Clang  adr x1, base;  ldrb w0, [table, index];  add x1, x1, x0, lsl #2;  br x1
// Larger ones have half-words or words. Clang's words are signed and count bytes.

#include "unwind/arch/aarch64/traits.h"
#include "unwind/arch/bits.h"
#include "unwind/arch/path_to_jump.h"

namespace unspool {
namespace {

uint32_t word_at(const Region& code, const PathToJump& path, size_t step) {
  return step < PathToJump::length ? word_in<uint32_t>(code, path.addresses[step]) : 0;
}

bool is_indexed_load(uint32_t word) { return (word & 0x3f200c00) == 0x38200800 && bits(word, 23, 22) != 0; }

// The register that `word` copies, whole or in part, or no_register.
uint8_t copied_register(uint32_t word) {
  if ((word & 0x7fe0ffe0) == 0x2a0003e0) return static_cast<uint8_t>(bits(word, 20, 16));  // mov
  const bool extends = (word & 0x1fbf0000) == 0x13000000;                                  // sxtw, uxtb and their kin
  const bool masks = (word & 0x7fbf0000) == 0x12000000;                                    // and with low bits
  return extends || masks ? static_cast<uint8_t>(bits(word, 9, 5)) : no_register;
}

// Before the load at `load`, a switch compares its index with the number of cases and leaves by an unsigned branch.
uint32_t count_cases(const Region& code, const PathToJump& path, size_t load) {
  constexpr unsigned lower = 3, lower_or_same = 9, none = 16;
  unsigned condition = none;
  uint32_t holders = 1U << bits(word_at(code, path, load), 20, 16);  // of the index
  for (size_t step = load + 1; step < PathToJump::length && holders != 0; ++step) {
    const uint32_t word = word_at(code, path, step);
    if ((word & 0xff000010) == 0x54000000) {
      if (condition != none) break;
      condition = bits(word, 3, 0) ^ (path.took_branch(step, 4) ? 0 : 1);  // the one that holds on this path
    } else if (condition != none && (word & 0x7fc00000) == 0x71000000) {   // cmp, or subs, with an immediate
      const uint32_t limit = bits(word, 21, 10);
      if ((holders >> bits(word, 9, 5) & 1) == 0) break;
      return condition == lower_or_same ? limit + 1 : (condition == lower ? limit : 0);
    } else if (const uint32_t written = path.written_at<AArch64>(code, step); (written & holders) != 0) {
      const uint8_t source = copied_register(word);
      holders = (holders & ~written) | (source != no_register ? 1U << source : 0);
    }
  }
  return 0;
}

}  // namespace

JumpTable AArch64::find_jump_table(const Region& code, const PathToJump& path) {
  const size_t sum_step = path.writer_before<AArch64>(code, 0, bits(word_at(code, path, 0), 9, 5));
  const uint32_t sum = word_at(code, path, sum_step);
  const bool extends = (sum & 0xffe00000) == 0x8b200000;
  if (!extends && (sum & 0xffe00000) != 0x8b000000) return {};
  const size_t load_step = path.writer_before<AArch64>(code, sum_step, bits(sum, 20, 16));
  const uint32_t load = word_at(code, path, load_step);
  if (!is_indexed_load(load)) return {};

  JumpTable table;
  table.address = path.constant_before<AArch64>(code, load_step, bits(load, 9, 5));
  table.base = path.constant_before<AArch64>(code, sum_step, bits(sum, 9, 5));
  table.entry_size = static_cast<uint8_t>(1U << bits(load, 31, 30));
  table.scale = static_cast<uint8_t>(1U << bits(sum, 12, 10));
  table.is_signed = extends ? bit(sum, 15) : bit(load, 23);
  if (table.address != 0 && table.base != 0) table.count = count_cases(code, path, load_step);
  return table;
}

}  // namespace unspool
