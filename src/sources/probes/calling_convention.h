#pragma once

#include <elf.h>

#include <array>
#include <cstdint>

#include "profile/run.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {

// The registers of a call's integers and pointers, by DWARF number.
struct CallingConvention {
  using Arguments = std::array<uint8_t, profile::KeptValue::last_argument>;

  Arguments arguments;
  Arguments go_arguments;  // of compiled Go code
  uint8_t result;          // for both
};

constexpr CallingConvention calling_convention = []() -> CallingConvention {
  using enum X86_64::Register;
  switch (HostArch::elf_machine) {
    case EM_X86_64: return {{rdi, rsi, rdx, rcx, r8, r9}, {rax, rbx, rcx, rdi, rsi, r8}, rax};
    case EM_RISCV: return {{10, 11, 12, 13, 14, 15}, {10, 11, 12, 13, 14, 15}, 10};
    default: return {{0, 1, 2, 3, 4, 5}, {0, 1, 2, 3, 4, 5}, 0};
  }
}();

}  // namespace unspool::sources::probes
