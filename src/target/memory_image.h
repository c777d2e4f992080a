#pragma once

// ELF files put together from memory, for code whose file is gone or never existed.

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "target/procfs.h"

namespace unspool::target {

// The vDSO of this process, which every 64-bit process of this kernel shares. Empty if there is none.
std::vector<uint8_t> copy_own_vdso();

// The file behind `mapping`, as far as `pid` has it mapped: with its unwind tables and dynamic symbols, without its
// section headers. Empty if the memory cannot be read.
std::vector<uint8_t> rebuild_from_memory(pid_t pid, const MappingInfo& mapping);

}  // namespace unspool::target
