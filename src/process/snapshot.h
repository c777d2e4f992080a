#pragma once

#include <array>
#include <cstdint>

#include "base/region.h"

namespace unspool::process {

// A thread's user-mode state at one instant: what every engine delivers.
struct Snapshot {
  static constexpr unsigned max_registers = 33;

  uint16_t machine = 0;                           // an ELF machine number; 0 if the thread has no user mode
  uint64_t pc = 0;                                // also for a machine that we cannot unwind
  uint64_t known = 0;                             // a bit for each of the registers
  std::array<uint64_t, max_registers> registers;  // by DWARF number
  Region stack;
};

}  // namespace unspool::process
