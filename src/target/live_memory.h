#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>

#include "target/memory.h"

namespace unspool::target {

// Copies another process's memory, and returns how many bytes from `address` on could be read. If none, errno
// says why.
inline uint64_t read_memory(pid_t pid, uint64_t address, std::span<uint8_t> bytes) {
  const iovec to = {bytes.data(), bytes.size()};
  const iovec from = {reinterpret_cast<void*>(address), bytes.size()};
  const ssize_t count = process_vm_readv(pid, &to, 1, &from, 1, 0);
  return count > 0 ? count : 0;
}

// The memory of a running thread's process.
class LiveMemory final : public Memory {
 public:
  explicit LiveMemory(pid_t thread) : thread_(thread) {}

  Region view(uint64_t address, std::span<uint8_t> buffer) override {
    return {buffer.data(), read_memory(thread_, address, buffer), address};
  }

 private:
  pid_t thread_;
};

}  // namespace unspool::target
