#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace unspool::library {

// Address ranges, each with two words of data. Any thread or signal handler may change or search
// it at any time, and none waits for another. It maps memory as it grows, and reuses but never unmaps it.
//
// It is a hash table whose key is a range's size class, the power of two at or above its size, and its start in units
// of that. So an address has two possible keys in each class. A full table overflows into a larger one.
class RangeMap {
 public:
  struct Entry {
    uint64_t start = 0;
    uint64_t end = 0;
    std::array<uint64_t, 2> data = {};
  };

  class Slot {
   public:
    // False unless it holds a range with `address`.
    bool read(uint64_t address, Entry& entry) const {
      const uint64_t before = version_.load(std::memory_order_acquire);
      entry = {start_.load(std::memory_order_acquire),
               end_.load(std::memory_order_acquire),
               {data_[0].load(std::memory_order_acquire), data_[1].load(std::memory_order_acquire)}};
      return address - entry.start < entry.end - entry.start && before % phases == full &&
             version_.load(std::memory_order_relaxed) == before;
    }

    void release();

   private:
    friend RangeMap;

    // The version only grows, and is 0 in a slot that was never used.
    enum Phase : uint8_t { free, claimed, full, phases };

    bool fill(const Entry& entry);

    std::atomic<uint64_t> version_;
    std::atomic<uint64_t> start_;
    std::atomic<uint64_t> end_;
    std::atomic<uint64_t> data_[2];
  };

  // False if there is no memory. The range is not empty, and is below 2^63.
  bool insert(const Entry& entry);

  // The slot of a range with `address`, or null. It stays readable for ever, whatever it comes to hold.
  Slot* find(uint64_t address, Entry& entry) const {
    return size_classes_.load(std::memory_order_acquire) != 0 ? search(address, false, entry) : nullptr;
  }

  Slot* find_by_start(uint64_t start, Entry& entry) const { return search(start, true, entry); }

 private:
  static constexpr unsigned table_count = 10;

  Slot* search(uint64_t address, bool is_start, Entry& entry) const;
  Slot* table_at(unsigned level);

  std::atomic<uint64_t> size_classes_ = 0;  // a bit for each that was ever used
  std::atomic<Slot*> tables_[table_count] = {};
};

}  // namespace unspool::library
