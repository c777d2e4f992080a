#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace unspool::store {

// Numbers keys from 0 as they first occur. Unlike an IdTable, it has them in its slots, so that a prefetch of one
// cache line serves a lookup.
class KeyIndex {
 public:
  std::span<const uint64_t> all() const { return keys_; }
  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[home(key)]); }

  std::optional<uint32_t> find(uint64_t key) const {
    const Slot& slot = slots_[place_of(key)];
    return slot.number == none ? std::nullopt : std::optional(slot.number);
  }

  uint32_t intern(uint64_t key) {
    Slot& slot = slots_[place_of(key)];
    if (slot.number != none) return slot.number;
    slot = {key, static_cast<uint32_t>(keys_.size())};
    keys_.push_back(key);
    if (keys_.size() * 2 > slots_.size()) grow();
    return static_cast<uint32_t>(keys_.size() - 1);
  }

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Slot {
    uint64_t key = 0;
    uint32_t number = none;
  };

  size_t home(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> (64 - bits_); }

  size_t place_of(uint64_t key) const {
    size_t place = home(key);
    while (slots_[place].number != none && slots_[place].key != key) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  // Slots keep their order, so this reads and writes in sequence.
  void grow() {
    std::vector<Slot> old(size_t{1} << ++bits_);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != none) slots_[place_of(slot.key)] = slot;
    }
  }

  unsigned bits_ = 6;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << bits_);
  std::vector<uint64_t> keys_;
};

}  // namespace unspool::store
