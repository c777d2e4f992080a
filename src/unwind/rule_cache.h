#pragma once

#include <atomic>
#include <cstdint>

#include "unwind/bytes/select.h"
#include "unwind/packed_rule.h"

namespace unspool {

// Packed rules by address. An entry is one word that holds both the rule and the bits of the address that its slot
// does not imply, so it is read and written whole, with no lock and no ordering, from any thread or signal handler.
class RuleCache {
 public:
  static constexpr unsigned slot_bits = 15;
  static constexpr unsigned capacity = 1 << slot_bits;
  static constexpr unsigned ways = 4;  // neighbours, in one line of the processor's cache
  static constexpr unsigned address_bits = 48;

  [[gnu::always_inline]] PackedRule find(uint64_t address, bool interrupted) const {
    const uint64_t kind = interrupted ? PackedRule::interrupted : 0;
    const uint64_t first = first_slot(address);
    const uint64_t key = (address >> slot_bits << (tag_shift - key_shift)) + (kind >> key_shift);
    // In a full cache, which way holds an address is as good as random, so no branch depends on that.
    uint64_t found = 0;
#pragma GCC unroll 4
    for (uint64_t way = 0; way < ways; ++way) {
      const uint64_t entry = load(first ^ way);
      found = select(entry >> key_shift == key + (way << (PackedRule::width - key_shift)), entry, found);
    }
    return {static_cast<uint32_t>(found & rule_mask)};
  }

  // GCC drops a call to a function that only prefetches, unless it is inlined first.
  [[gnu::always_inline]] void prefetch(uint64_t address) const { __builtin_prefetch(&entries_[first_slot(address)]); }

  // In order, which takes a fraction of the time of missing each line in turn.
  [[gnu::always_inline]] void prefetch_all() const {
    constexpr int for_the_second_level = 2;
    for (uint64_t slot = 0; slot < capacity; slot += 64 / sizeof(uint64_t)) {
      __builtin_prefetch(&entries_[slot], 0, for_the_second_level);
    }
  }

  // Whether the rule is for an interrupted pc is among its bits.
  void insert(uint64_t address, PackedRule rule) {
    if (address >> address_bits != 0) return;
    const uint64_t first = first_slot(address);
    const auto entry_for = [&](uint64_t way) {
      return address >> slot_bits << tag_shift | way << PackedRule::width | rule.bits;
    };
    for (uint64_t way = 0; way < ways; ++way) {
      const uint64_t entry = load(first ^ way);
      if (entry == entry_for(way)) return;
      if (entry >> key_shift == entry_for(way) >> key_shift) return store(first ^ way, entry_for(way));
    }
    uint64_t mixture = address;
    for (uint64_t way = 0; way < ways; ++way) {
      const uint64_t entry = load(first ^ way);
      if (entry == 0) return store(first ^ way, entry_for(way));
      mixture = (mixture + entry) * 0x9e3779b97f4a7c15;
    }
    // The victim depends on the whole set, so two addresses do not evict each other for ever.
    store(first ^ mixture >> 62, entry_for(mixture >> 62));
  }

  // Forgets every address in [start, end).
  void erase(uint64_t start, uint64_t end) {
    if (end - start >= capacity / ways) {
      for (uint64_t slot = 0; slot < capacity; ++slot) erase_if_in(slot, start, end);
      return;
    }
    for (uint64_t address = start; address < end; ++address) {
      for (uint64_t way = 0; way < ways; ++way) erase_if_in(first_slot(address) ^ way, start, end);
    }
  }

 private:
  // From the top, an entry is the address's high bits, the way that it is in, and the rule.
  static constexpr unsigned tag_shift = PackedRule::width + 2;
  static constexpr unsigned key_shift = PackedRule::width - 1;
  static constexpr uint64_t rule_mask = (uint64_t{1} << PackedRule::width) - 1;
  static_assert(PackedRule::interrupted == 1U << key_shift && tag_shift + address_bits - slot_bits == 64);

  static uint64_t first_slot(uint64_t address) { return (address ^ address >> slot_bits) % capacity; }

  void erase_if_in(uint64_t slot, uint64_t start, uint64_t end) {
    const uint64_t entry = load(slot);
    const uint64_t tag = entry >> tag_shift;
    const uint64_t address = tag << slot_bits | (slot ^ (entry >> PackedRule::width) % ways ^ tag) % capacity;
    if (entry != 0 && address >= start && address < end) store(slot, 0);
  }

  uint64_t load(uint64_t slot) const { return entries_[slot].load(std::memory_order_relaxed); }
  void store(uint64_t slot, uint64_t entry) { entries_[slot].store(entry, std::memory_order_relaxed); }

  std::atomic<uint64_t> entries_[capacity] = {};
};

}  // namespace unspool
