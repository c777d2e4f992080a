#pragma once

// What is known of the last instructions before an indirect jump. A switch's table and its bound are often put in
// registers long before, outside a loop, so the instructions alone do not tell them.

#include <array>
#include <cstddef>
#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool {

// A constant is 0 where the register held none.
struct PathToJump {
  static constexpr size_t length = 16;

  std::array<uint64_t, length> addresses;   // the jump's first; 0 before the path's start
  std::array<int32_t, length> overwritten;  // the constant in the register that each instruction wrote, if it wrote one
  std::array<int32_t, 32> constants;        // in each register after the jump

  // Whether the branch at `step` was taken.
  bool took_branch(size_t step, unsigned branch_length) const {
    return addresses[step - 1] != addresses[step] + branch_length;
  }

  template <class Arch>
  uint32_t written_at(const Region& code, size_t step) const {
    Instruction instruction;
    if (!Arch::decode(code, addresses[step], instruction)) return ~0U;
    return instruction.is_call() ? ~Arch::callee_saved : instruction.written();
  }

  // The latest step before `step` that wrote `reg`, or `length`.
  template <class Arch>
  size_t writer_before(const Region& code, size_t step, unsigned reg) const {
    while (++step < length && (written_at<Arch>(code, step) >> reg & 1) == 0) {
    }
    return step;
  }

  template <class Arch>
  int64_t constant_before(const Region& code, size_t step, unsigned reg) const {
    for (size_t i = step + 1; i-- > 0;) {
      const uint32_t written = written_at<Arch>(code, i);
      if ((written >> reg & 1) != 0) return written == 1U << reg ? overwritten[i] : 0;
    }
    return constants[reg];
  }
};

}  // namespace unspool
