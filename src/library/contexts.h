#pragma once

#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"

namespace unspool::library {

// Loads the registers of a ucontext_t, and returns whether its pc was interrupted. In one that getcontext() or
// swapcontext() saved, it is a return address instead.
bool load_context(const void* ucontext, Registers<HostArch>& registers);

}  // namespace unspool::library
