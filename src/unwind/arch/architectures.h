#pragma once

// The list of architectures, and the only test of which one we run on.

#include <cstdint>

#include "unwind/arch/aarch64/traits.h"
#include "unwind/arch/riscv64/traits.h"
#include "unwind/arch/x86_32/traits.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool {

#if defined(__x86_64__)
using HostArch = X86_64;
#elif defined(__aarch64__)
using HostArch = AArch64;
#elif defined(__riscv) && __riscv_xlen == 64
using HostArch = RiscV64;
#else
#error "unspool does not support this architecture"
#endif

// Calls visit(Arch()) for the architecture of an ELF machine number. False if it is not one of ours.
template <class Visit>
bool visit_architecture(uint16_t elf_machine, Visit&& visit) {
  switch (elf_machine) {
    case X86_64::elf_machine: visit(X86_64()); return true;
    case AArch64::elf_machine: visit(AArch64()); return true;
    case RiscV64::elf_machine: visit(RiscV64()); return true;
    default: return false;
  }
}

}  // namespace unspool
