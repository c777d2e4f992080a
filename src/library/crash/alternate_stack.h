#pragma once

#include <cstdint>

namespace unspool::library {

// An alternate signal stack above a guard. Every handler with SA_ONSTACK runs on it in place of the thread's own stack,
// so it is as large as that. Its pages take memory only once they are used.
struct AlternateStack {
  // Empty if the kernel refuses.
  static AlternateStack map(uint64_t thread_stack_size);
  static AlternateStack map_for_this_thread();

  // Where the calling thread's alternate stack starts; 0 if it has none.
  static uint64_t current();

  bool empty() const { return start == 0; }
  void enable() const;

  // Takes it from the calling thread first. It stays if a handler is running on it.
  void unmap() const;

  uint64_t start = 0;
  uint64_t size = 0;
};

}  // namespace unspool::library
