#include "library/live_stack.h"

#include <pthread.h>

namespace unspool::library {
namespace {

// The memory that the calling thread was given for its stack; empty for the main thread. Readable memory right below
// it may be a fiber's stack, so probing alone cannot tell where it ends.
#ifdef __GLIBC__
// pthread_getattr_np() allocates and locks. The thread's descriptor lies near the top of that memory, and records its
// start, its size and the size of its guard side by side. Either the descriptor begins at the thread pointer, or it
// ends there and has all static thread-local storage above it.
Region given_stack() {
  constexpr uint64_t least_descriptor_size = 2048;  // where it begins at the thread pointer
  constexpr uint64_t largest_stack = uint64_t{1} << 36;
  const uint64_t self = pthread_self();
  const uint64_t thread_pointer = address_of(__builtin_thread_pointer());
  const bool has_storage_above = thread_pointer > self;
  const uint64_t descriptor_end = has_storage_above ? thread_pointer : self + least_descriptor_size;
  const uint64_t max_above = has_storage_above ? 1 << 30 : 64 << 10;
  for (uint64_t field = self; field + 24 <= descriptor_end; field += 8) {
    const uint64_t start = word_at(field);
    const uint64_t size = word_at(field + 8);
    const uint64_t guard = word_at(field + 16);
    if (start != 0 && start < self && size < largest_stack && start + size - descriptor_end < max_above &&
        guard % page_size == 0 && guard < size) {
      return memory_at(start, self - start);
    }
  }
  return {};
}
#else
// For any thread but the main one, musl only copies from the descriptor.
Region given_stack() {
  pthread_attr_t attributes;
  void* start = nullptr;
  size_t size = 0;
  const bool is_known = system_call(SYS_gettid) != system_call(SYS_getpid) &&
                        pthread_getattr_np(pthread_self(), &attributes) == 0 &&
                        pthread_attr_getstack(&attributes, &start, &size) == 0;
  return is_known ? memory_at(address_of(start), size) : Region{};
}
#endif

}  // namespace

// The kernel puts its random bytes above the main thread's first frame, and keeps other mappings away from below it.
[[gnu::noinline]] void ThreadStack::find_bounds() {
  const Region given = given_stack();
  const uint64_t top = given.empty() ? auxiliary_value(AT_RANDOM) : given.end();
  highest_gap_.store(given.empty() ? 0 : page_of(given.address - 1), std::memory_order_relaxed);
  low_.store(page_of(top - 1), std::memory_order_relaxed);
  top_.store(top, std::memory_order_release);
}

bool ThreadStack::extend_to(uint64_t address) {
  constexpr uint64_t longest_probe = 256 << 20;
  if (top_.load(std::memory_order_acquire) == 0) find_bounds();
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

}  // namespace unspool::library
