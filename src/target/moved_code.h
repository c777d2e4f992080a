#pragma once

// Code that a running program has copied or unpacked from a file into other memory, such as huge pages.

#include <sys/types.h>

#include <optional>
#include <span>

#include "target/address_space.h"
#include "target/module_store.h"

namespace unspool::target {

// `memory` is an executable mapping of no ELF file, and `all` are the process's mappings. Both give the part of it that
// holds a binary's code.

// Where the file's other segments are still mapped beside it, and its bytes are the file's.
std::optional<Mapping> find_moved_code(pid_t pid, const MappingInfo& memory, std::span<const MappingInfo> all,
                                       ModuleStore& modules);

// Where a whole ELF image lies in such memory. Its code must be running, so that all of it is there.
std::optional<Mapping> find_unpacked_code(pid_t pid, const MappingInfo& memory, std::span<const MappingInfo> all,
                                          ModuleStore& modules);

}  // namespace unspool::target
