#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace unspool::sources {

// A hash table by linear probing, for the lookups that every call of an allocator needs. No key is 0. Any insertion or
// removal moves values.
template <class Value>
class FlatMap {
 public:
  size_t size() const { return size_; }

  // GCC would drop a call that does nothing else.
  [[gnu::always_inline]] void prefetch(uint64_t key) const {
    const char* slot = reinterpret_cast<const char*>(&slots_[home_of(key)]);
    __builtin_prefetch(slot);
    __builtin_prefetch(slot + 64);  // runs often go on into the next cache line
  }

  Value* find(uint64_t key) {
    Slot& slot = slots_[position_of(key)];
    return slot.key != 0 ? &slot.value : nullptr;
  }

  // The value, and whether it is new.
  std::pair<Value&, bool> insert(uint64_t key) {
    if (size_ * 8 >= slots_.size() * 5) grow();
    Slot& slot = slots_[position_of(key)];
    const bool is_new = slot.key == 0;
    if (is_new) slot = {key};
    size_ += is_new ? 1 : 0;
    return {slot.value, is_new};
  }

  // Later slots of the run move back, so that no mark of a removal is needed.
  std::optional<Value> take(uint64_t key) {
    size_t hole = position_of(key);
    if (slots_[hole].key == 0) return std::nullopt;
    const Value value = slots_[hole].value;
    for (size_t next = (hole + 1) & mask_; slots_[next].key != 0; next = (next + 1) & mask_) {
      if (((next - home_of(slots_[next].key)) & mask_) < ((next - hole) & mask_)) continue;
      slots_[hole] = slots_[next];
      hole = next;
    }
    slots_[hole].key = 0;
    --size_;
    return value;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.key != 0) visit(slot.key, slot.value);
    }
  }

 private:
  struct Slot {
    uint64_t key = 0;
    Value value = {};
  };

  size_t home_of(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> std::countl_zero(mask_); }

  size_t position_of(uint64_t key) const {
    size_t position = home_of(key);
    while (slots_[position].key != key && slots_[position].key != 0) position = (position + 1) & mask_;
    return position;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.key != 0) slots_[position_of(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t mask_ = slots_.size() - 1;
  size_t size_ = 0;
};

}  // namespace unspool::sources
