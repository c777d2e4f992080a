#pragma once

#include <cstdint>

#include "arch/architectures.h"
#include "process/snapshot.h"

namespace unspool::process {

// From the words of this kernel's struct pt_regs, which is also how ptrace's register set begins. It has no stack yet.
inline Snapshot snapshot_of_kernel_registers(const uint64_t* words) {
  Snapshot snapshot;
  for (unsigned number = 0; number < HostArch::register_count; ++number) {
    snapshot.registers[number] = words[HostArch::kernel_register_indices[number]];
  }
  snapshot.known = (uint64_t{1} << HostArch::register_count) - 1;
  snapshot.pc = snapshot.registers[HostArch::pc];
  snapshot.machine = HostArch::machine_of_kernel_registers(words);
  return snapshot;
}

}  // namespace unspool::process
