#pragma once

// The stacks that the program has promised to keep readable, so that a walk need not ask the kernel.

#include <atomic>
#include <cstdint>

#include "library/range_map.h"
#include "unwind/interfaces.h"

namespace unspool::library {

// Returns 0 or an error number.
int declare_stack(uint64_t start, uint64_t size);

void forget_stack(uint64_t start);

// The readable part of the declared stack that holds `address`; empty if there is none, or the address is in its guard.
// `last` is where the calling thread found one before.
AddressRange find_declared_stack(uint64_t address, std::atomic<const RangeMap::Slot*>& last);

}  // namespace unspool::library
