#pragma once

// Checked reads of this process's stacks, with no handler for SIGSEGV.

#include <atomic>
#include <cstdint>

#include "library/range_map.h"
#include "library/system.h"
#include "unwind/bytes/region.h"

namespace unspool::library {

// Of the stack that the calling thread was created with; 0 for the main thread.
uint64_t given_stack_size();

// The part of a thread's own stack that has been found readable, without a gap up to its top. That cannot change while
// the thread lives. Only the thread and its signal handlers touch this; all zeros is the state before the first walk.
class ThreadStack {
 public:
  Region known() const {
    const uint64_t top = top_.load(std::memory_order_acquire);
    const uint64_t low = top != 0 ? low_.load(std::memory_order_relaxed) : 0;
    return memory_at(low, top - low);
  }

  // Extends known() down to `address`, if that is on the stack.
  bool extend_to(uint64_t address);

  std::atomic<const RangeMap::Slot*> last_declared = nullptr;  // of the other stacks that the thread has walked

 private:
  void find_bounds();

  std::atomic<uint64_t> low_ = 0;
  std::atomic<uint64_t> top_ = 0;
  std::atomic<uint64_t> highest_gap_ = 0;  // nothing at or below this page belongs to the stack
};

// The stack memory of one walk. A fiber's stack or an alternate signal stack can be freed at any time, so unless it was
// declared, each walk asks the kernel about the pages that it reads there.
class LiveStack {
 public:
  // `own_frame` is an address in the frame of the running function, which is readable for certain.
  LiveStack(ThreadStack& thread, uint64_t start_sp, uint64_t own_frame) : thread_(thread), window_(thread.known()) {
    if (!window_.contains(start_sp)) [[unlikely]]
      start_elsewhere(start_sp, own_frame);
  }

  struct Window : Region {
    static constexpr uint64_t to_host() { return 0; }
  };

  Window window() const { return {memory_at(window_.address, window_.size)}; }

  bool read(uint64_t address, uint64_t& word) {
    return window_.read(address, word) || (move_window(address) && window_.read(address, word));
  }

  void finish(uint64_t last_sp) const {
    if (entry_page_ != 0) [[unlikely]]
      shorten_guess(last_sp);
  }

 private:
  void shorten_guess(uint64_t last_sp) const;
  void start_elsewhere(uint64_t start_sp, uint64_t own_frame);
  bool move_window(uint64_t address);
  bool move_to_known_stack(uint64_t address);
  bool extend_as_before(uint64_t end);

  ThreadStack& thread_;
  Region window_;
  uint64_t entry_page_ = 0;  // where the walk came onto an undeclared stack; 0 on any other
};

}  // namespace unspool::library
