#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace unspool::preload {

// The addresses of the sampled blocks, so that the free of any other costs one load. It is lock-free, since only a
// block's owner adds or removes it.
class SampledBlocks {
 public:
  bool may_contain(uint64_t address) { return marks_at(index_of(address)).load(std::memory_order_relaxed) != 0; }

  void insert(uint64_t address) {
    const uint64_t index = index_of(address);
    unsigned way = 0;
    for (uint64_t vacant = 0; way < ways && !block_at(way, index).compare_exchange_strong(vacant, ~address); vacant = 0)
      ++way;
    marks_at(index) |= static_cast<uint8_t>(1U << way);
  }

  // Before any other thread starts.
  void insert_all() { std::ranges::fill(marks_, uint8_t{1U << ways}); }

  // False if it is certain not to have been sampled.
  bool erase(uint64_t address) {
    const uint64_t index = index_of(address);
    const unsigned marks = marks_at(index);
    for (unsigned way = 0; way < ways; ++way) {
      if ((marks >> way & 1) == 0 || block_at(way, index) != ~address) continue;
      marks_at(index) &= static_cast<uint8_t>(~(1U << way));
      block_at(way, index) = 0;
      return true;
    }
    return marks >> ways != 0;
  }

 private:
  static constexpr uint64_t bucket_count = 1 << 16;
  static constexpr unsigned ways = 7;

  // Neighbouring blocks have their marks in one cache line.
  static uint64_t index_of(uint64_t address) { return ((address >> 4) + (address >> 20) * 0x9e37) % bucket_count; }

  // So many atomics would take Clang too long to initialise as a constant.
  std::atomic_ref<uint8_t> marks_at(uint64_t index) { return std::atomic_ref(marks_[index]); }
  std::atomic_ref<uint64_t> block_at(unsigned way, uint64_t index) { return std::atomic_ref(blocks_[way][index]); }

  uint8_t marks_[bucket_count] = {};          // a bit for each way in use, and one for having overflowed
  uint64_t blocks_[ways][bucket_count] = {};  // inverted, or leak checkers would take them for pointers
};

}  // namespace unspool::preload
