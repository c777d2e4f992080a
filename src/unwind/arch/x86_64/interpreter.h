#pragma once

// The common integer instructions, run on a copy of a thread's registers, which is far cheaper than a single step.
// Only the tool has this.

#include <array>
#include <cstdint>

#include "unwind/arch/interpreted_memory.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::x86_64 {

struct Processor {
  std::array<uint64_t, X86_64::register_count> registers;  // by DWARF number
  uint64_t flags;
};

// Runs the instruction at the pc as the processor would, apart from flags that it leaves undefined. False, with nothing
// changed, if it is not a common one or might fault.
bool interpret(const Region& code, Processor& processor, InterpretedMemory& memory);

}  // namespace unspool::x86_64
