#pragma once

#include <atomic>
#include <cstdint>

#include "library/loader.h"
#include "unwind/elf/image.h"

namespace unspool::library {

// Keeps the caches valid while libraries come and go. Nothing tells us of a dlclose(), and the next library often
// gets the same address, so each walk checks the identity of each such library that it enters: its build id or, if it
// has none, the number of its load.
//
// The invariant: while a library is listed here, every cached rule for its range is its own. A thread that adds rules
// has a frame in the library, which therefore cannot be unloaded meanwhile.
class UnloadableModules {
 public:
  // Whether the library is the one that was registered at its address.
  bool is_registered(const LoadedLibrary& library) const;

  // Drops what was known of its range, and lists the library. False if it has nothing to be told by.
  bool register_module(const LoadedLibrary& library, const ElfImage& image);

 private:
  static constexpr unsigned capacity = 1024;
  static constexpr unsigned ways = 4;

  // The fingerprint covers the range, so a slot that is half written matches nothing.
  struct Slot {
    std::atomic<uint64_t> packed = 0;
    std::atomic<uint64_t> fingerprint = 0;
  };

  static unsigned slot_index(const LoadedRange& range, unsigned way);

  Slot slots_[capacity];
};

}  // namespace unspool::library
