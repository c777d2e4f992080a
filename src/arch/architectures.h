#pragma once

// The list of architectures, and the only test of which one we run on.

#include <cstdint>

#include "arch/x86_64/traits.h"

namespace unspool {

#if defined(__x86_64__)
using HostArch = X86_64;
#else
#error "unspool does not support this architecture"
#endif

// Calls visit(Arch{}) for the architecture of an ELF machine number. False if it is not one of ours.
template <class Visit>
bool visit_architecture(uint16_t elf_machine, Visit&& visit) {
  if (elf_machine != X86_64::elf_machine) return false;
  visit(X86_64{});
  return true;
}

}  // namespace unspool
