#pragma once

#include <atomic>
#include <cstdint>

#include "library/loader.h"
#include "unwind/elf/image.h"
#include "unwind/rule_cache.h"

namespace unspool::library {

// Keeps the rule cache valid while libraries come and go. Nothing tells us of a dlclose(), and the next library often
// gets the same address, so each walk checks the build id of each such library that it enters.
//
// The invariant: while a library is listed here, every cached rule for its range is its own. A thread that adds rules
// has a frame in the library, which therefore cannot be unloaded meanwhile.
class UnloadableModules {
 public:
  // Whether the library at `range` is the one that was registered there.
  bool is_registered(const LoadedRange& range) const;

  // Drops what was known of the range, and lists the library. False if it has no build id to be told by.
  bool register_module(const LoadedRange& range, const ElfImage& image, RuleCache& cache);

  // Changes with each registration.
  uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }

 private:
  static constexpr unsigned capacity = 1024;
  static constexpr unsigned ways = 4;

  // The fingerprint covers the range, so a slot that is half written matches nothing.
  struct Slot {
    std::atomic<uint64_t> packed = 0;
    std::atomic<uint64_t> fingerprint = 0;
  };

  static unsigned slot_index(const LoadedRange& range, unsigned way);

  std::atomic<uint64_t> epoch_ = 0;
  Slot slots_[capacity];
};

}  // namespace unspool::library
