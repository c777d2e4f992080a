#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <cstdint>

#include "target/snapshot.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {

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

// Of a thread that ptrace has stopped, in words. 0 if the processor has no scalable vectors.
inline uint64_t traced_vector_length(pid_t thread) {
  if (!has_vector_length<HostArch>) return 0;
  struct {
    uint32_t sizes[2];
    uint16_t vector_bytes;
    uint16_t rest[3];
  } header = {};  // the kernel's user_sve_header
  iovec buffer = {&header, sizeof header};
  return ptrace(PTRACE_GETREGSET, thread, NT_ARM_SVE, &buffer) == 0 ? header.vector_bytes / sizeof(uint64_t) : 0;
}

}  // namespace unspool::target
