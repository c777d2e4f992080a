#pragma once

#include <cstdint>

#include "target/memory.h"

namespace unspool::target::hotspot {

// The address of the 64-bit count of unloaded classes, among the performance counters that start at `counters`.
// 0 if there is none, as with -XX:-UsePerfData.
uint64_t find_unload_counter(Memory& memory, uint64_t counters);

}  // namespace unspool::target::hotspot
