#include "target/live_memory.h"

#include <sys/uio.h>

namespace unspool::target {

uint64_t read_memory(pid_t pid, uint64_t address, std::span<uint8_t> bytes) {
  const iovec to = {bytes.data(), bytes.size()};
  const iovec from = {reinterpret_cast<void*>(address), bytes.size()};
  const ssize_t count = process_vm_readv(pid, &to, 1, &from, 1, 0);
  return count > 0 ? count : 0;
}

}  // namespace unspool::target
