#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "library/kernel_mappings.h"
#include "library/system.h"

namespace unspool::library {

// The latest mappings that were found to be executable and no ELF image. They are never read, so one that has gone
// stale does no harm.
class GeneratedCode {
 public:
  bool contains(uint64_t address) const {
    const uint64_t count = std::min(added_.load(std::memory_order_relaxed), capacity);
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t range = ranges_[i].load(std::memory_order_relaxed);
      if (address / page_size - (range >> size_bits) < (range & size_mask)) return true;
    }
    return false;
  }

  void add(const KernelMapping& mapping) {
    const uint64_t pages = std::min((mapping.end - mapping.start) / page_size, size_mask);
    ranges_[added_.fetch_add(1, std::memory_order_relaxed) % capacity].store(
        mapping.start / page_size << size_bits | pages, std::memory_order_relaxed);
  }

  void erase(uint64_t start, uint64_t end) {
    for (std::atomic<uint64_t>& entry : ranges_) {
      uint64_t range = entry.load(std::memory_order_relaxed);
      const uint64_t first = (range >> size_bits) * page_size;
      if (first < end && start < first + (range & size_mask) * page_size) entry.compare_exchange_strong(range, 0);
    }
  }

 private:
  static constexpr uint64_t capacity = 64;
  static constexpr unsigned size_bits = 20;
  static constexpr uint64_t size_mask = (1 << size_bits) - 1;

  std::atomic<uint64_t> added_ = 0;
  std::atomic<uint64_t> ranges_[capacity] = {};  // the first page and the number of pages
};

}  // namespace unspool::library
