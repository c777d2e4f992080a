#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <cstdint>

#include "library/system.h"
#include "preload/ring_writer.h"

namespace unspool::preload {

// Through the kernel, since a guess may lead to memory that another thread is unmapping. Returns how much was read.
inline uint64_t read_own(uint64_t address, void* bytes, uint64_t size) {
  const iovec to = {bytes, size};
  const iovec from = {reinterpret_cast<void*>(address), size};
  return std::max<int64_t>(
      library::system_call(SYS_process_vm_readv, own_tid(), library::address_of(&to), 1, library::address_of(&from), 1),
      0);
}

}  // namespace unspool::preload
