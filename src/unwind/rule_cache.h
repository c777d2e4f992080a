#pragma once

#include <atomic>
#include <cstdint>

#include "unwind/packed_rule.h"

namespace unspool {

// Packed rules by address. An entry is one word that holds both the rule and the bits of the address that its place
// does not imply, so it is read and written whole, with no lock and no ordering, from any thread or signal handler.
class RuleCache {
 public:
  static constexpr unsigned set_bits = 13;
  static constexpr unsigned ways = 4;
  static constexpr unsigned capacity = ways << set_bits;
  static constexpr unsigned address_bits = 64 - PackedRule::width + set_bits;

  PackedRule find(uint64_t address, bool interrupted) const {
    const uint32_t kind = interrupted ? PackedRule::interrupted : 0;
    const unsigned first = first_slot(address);
    for (unsigned way = 0; way < ways; ++way) {
      const uint64_t entry = entries_[in_way(first, way)].load(std::memory_order_relaxed);
      if (holds(entry, address) && (entry & PackedRule::interrupted) == kind) [[likely]] {
        return {static_cast<uint32_t>(entry & rule_mask)};
      }
    }
    return {};
  }

  // Whether the rule is for an interrupted pc is among its bits.
  void insert(uint64_t address, PackedRule rule) {
    if (address >> address_bits != 0) return;
    const unsigned first = first_slot(address);
    const uint64_t new_entry = address >> set_bits << PackedRule::width | rule.bits;
    uint64_t mixture = new_entry;
    for (unsigned way = 0; way < ways; ++way) {
      const uint64_t entry = entries_[in_way(first, way)].load(std::memory_order_relaxed);
      if (entry == 0 || (holds(entry, address) && ((entry ^ rule.bits) & PackedRule::interrupted) == 0)) {
        if (entry != new_entry) entries_[in_way(first, way)].store(new_entry, std::memory_order_relaxed);
        return;
      }
      mixture = (mixture + entry) * 0x9e3779b97f4a7c15;
    }
    // The victim depends on the whole set, so two addresses do not evict each other for ever.
    entries_[in_way(first, static_cast<unsigned>(mixture >> 62))].store(new_entry, std::memory_order_relaxed);
  }

  // Forgets every address in [start, end).
  void erase(uint64_t start, uint64_t end) {
    for (unsigned slot = 0; slot < capacity; ++slot) {
      const uint64_t entry = entries_[slot].load(std::memory_order_relaxed);
      const uint64_t high_bits = entry >> PackedRule::width;
      const uint64_t address = high_bits << set_bits | ((slot ^ high_bits) & set_mask);
      if (entry != 0 && address >= start && address < end) entries_[slot].store(0, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr uint64_t rule_mask = (uint64_t{1} << PackedRule::width) - 1;
  static constexpr uint64_t set_mask = (1U << set_bits) - 1;

  static unsigned first_slot(uint64_t address) { return (address ^ address >> set_bits) & (capacity - 1); }
  static unsigned in_way(unsigned first, unsigned way) { return first ^ way << set_bits; }
  static bool holds(uint64_t entry, uint64_t address) { return entry >> PackedRule::width == address >> set_bits; }

  std::atomic<uint64_t> entries_[capacity] = {};
};

}  // namespace unspool
