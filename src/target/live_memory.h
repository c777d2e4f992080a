#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

namespace unspool::target {

// Copies another process's memory, and returns how many bytes from `address` on could be read. If none, errno
// says why.
uint64_t read_memory(pid_t pid, uint64_t address, std::span<uint8_t> bytes);

}  // namespace unspool::target
