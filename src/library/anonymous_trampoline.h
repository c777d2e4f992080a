#pragma once

// A signal's trampoline that belongs to no module. Where calls use a link register, libc leaves the trampoline to the
// kernel, which has it in the vDSO; qemu-user has it at the start of an anonymous page.

#include <atomic>
#include <cstdint>

#include "library/system.h"
#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"

extern "C" [[gnu::visibility("hidden")]] const uint32_t unspool_local_signal_return[2];

namespace unspool::library {

class AnonymousTrampoline {
 public:
  // A return address is looked up by the byte before it, so that byte counts too.
  bool contains(uint64_t address) const {
    if constexpr (!has_link_register<HostArch>) return false;
    const uint64_t start = start_.load(std::memory_order_relaxed);
    return start != 0 && address + 1 - start <= size;
  }

  // Only an address at the very start of a page costs a system call, so generated code stays cheap.
  bool discover(uint64_t address) {
    if constexpr (has_link_register<HostArch>) {
      const uint64_t page = page_of(address + 1);
      if (address + 1 - page <= size && page != 0 && start_.load(std::memory_order_relaxed) == 0 &&
          holds(page, unspool_local_signal_return[0]) && holds(page + 4, unspool_local_signal_return[1])) {
        start_.store(page, std::memory_order_relaxed);
      }
    }
    return contains(address);
  }

  // Our own copy of them, so that the page itself is never read.
  Region instructions() const {
    if constexpr (has_link_register<HostArch>) {
      return {reinterpret_cast<const uint8_t*>(unspool_local_signal_return), size,
              start_.load(std::memory_order_relaxed)};
    }
    return {};
  }

 private:
  static constexpr uint64_t size = sizeof unspool_local_signal_return;

  // Another thread may unmap the page at any moment, so the kernel compares. This wakes and moves no waiter.
  static bool holds(uint64_t address, uint32_t word) {
    constexpr uint64_t compare_and_requeue = 132;  // FUTEX_CMP_REQUEUE_PRIVATE, which musl does not name
    return unspool_local_syscall(address, compare_and_requeue, 0, 0, address, word, SYS_futex) == 0;
  }

  std::atomic<uint64_t> start_ = 0;
};

}  // namespace unspool::library
