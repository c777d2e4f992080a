#pragma once

// ELF files put together from memory, for code whose file is gone or never existed.

#include <sys/types.h>

#include <memory>

#include "binary/binary.h"
#include "target/procfs.h"

namespace unspool::target {

// The vDSO of this process, which every 64-bit process of this kernel shares. Null if there is none.
std::shared_ptr<binary::Binary> copy_own_vdso();

// The file behind `mapping`, as far as `pid` has it mapped: with its unwind tables and dynamic symbols, without its
// section headers. Null if the memory cannot be read.
std::shared_ptr<binary::Binary> rebuild_from_memory(pid_t pid, const MappingInfo& mapping);

// The same for an image in no file, whose ELF header is at `header` and whose code includes `code`. Null if there is
// none. It sets the image's load bias.
std::shared_ptr<binary::Binary> rebuild_from_header(pid_t pid, uint64_t header, uint64_t code, uint64_t& bias);

}  // namespace unspool::target
