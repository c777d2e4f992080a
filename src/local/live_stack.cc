#include "local/live_stack.h"

#include <pthread.h>

namespace unspool::local {
namespace {

// The kernel puts its random bytes above the main thread's first frame. glibc and musl both put a thread's descriptor
// above its stack, in the same mapping.
uint64_t top_of_own_stack() {
  const bool is_main_thread = system_call(SYS_gettid) == system_call(SYS_getpid);
  // NOLINTNEXTLINE(google-readability-casting): pthread_t is an integer in glibc and a pointer in musl
  return is_main_thread ? auxiliary_value(AT_RANDOM) : uint64_t(pthread_self());
}

}  // namespace

bool ThreadStack::extend_to(uint64_t address) {
  constexpr uint64_t longest_probe = 256 << 20;
  if (top_.load(std::memory_order_acquire) == 0) {
    const uint64_t top = top_of_own_stack();
    low_.store(page_of(top), std::memory_order_relaxed);
    top_.store(top, std::memory_order_release);
  }
  const Region stack = known();
  if (address >= stack.address) return stack.contains(address);
  if (stack.address - address > longest_probe || page_of(address) <= highest_gap_.load(std::memory_order_relaxed)) {
    return false;
  }
  // Upwards, because probing below the main thread's stack would make it grow.
  for (uint64_t page = page_of(address); page < stack.address; page += page_size) {
    if (is_readable(page)) continue;
    highest_gap_.store(page, std::memory_order_relaxed);
    return false;
  }
  low_.store(page_of(address), std::memory_order_relaxed);
  return true;
}

bool LiveStack::move_window(uint64_t address) {
  const uint64_t last_byte = address + sizeof(uint64_t) - 1;
  if (thread_.extend_to(address) && thread_.known().contains(last_byte)) {
    window_ = thread_.known();
    return true;
  }
  const uint64_t first = page_of(address);
  const uint64_t last = page_of(last_byte);
  if (last < first || !is_readable(last) || (first != last && !is_readable(first))) return false;
  const uint64_t start = first >= window_.address && first <= window_.end() ? window_.address : first;
  window_ = memory_at(start, last + page_size - start);
  return true;
}

}  // namespace unspool::local
