#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// A hash index over a vector of rows, by linear probing. A slot holds only an id, and at most half are in use, so a
// row costs 8 to 16 bytes. Rows are found by the high bits of a multiplicative hash of `key`.
template <class Row, uint64_t (*key)(const Row&)>
class IdTable {
 public:
  // The id of the row that `matches`. If there is none, `make()` is appended to `rows`; its key must be `wanted`.
  template <class Matches, class Make>
  uint32_t intern(std::vector<Row>& rows, uint64_t wanted, Matches matches, Make make) {
    if (rows.size() * 2 >= slots_.size()) grow(rows);
    size_t slot = home(wanted);
    for (; slots_[slot] != no_id; slot = next(slot)) {
      if (matches(rows[slots_[slot]])) return slots_[slot];
    }
    rows.push_back(make());
    return slots_[slot] = static_cast<uint32_t>(rows.size() - 1);
  }

  // The same for a row that is compared whole.
  uint32_t intern(std::vector<Row>& rows, const Row& wanted) {
    return intern(rows, key(wanted), [&](const Row& row) { return row == wanted; }, [&] { return wanted; });
  }

  // For several rows that are to be sought, call the first for each, and then the second.
  [[gnu::always_inline]] void prefetch_slot(uint64_t wanted) const {
    if (!slots_.empty()) __builtin_prefetch(&slots_[home(wanted)]);
  }
  [[gnu::always_inline]] void prefetch_row(const std::vector<Row>& rows, uint64_t wanted) const {
    if (!slots_.empty() && slots_[home(wanted)] != no_id) __builtin_prefetch(&rows[slots_[home(wanted)]]);
  }

 private:
  size_t home(uint64_t value) const { return (value ^ value >> 29) * 0x9e3779b97f4a7c15 >> (64 - bits_); }
  size_t next(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }

  void grow(const std::vector<Row>& rows) {
    while (rows.size() * 2 >= size_t{1} << bits_) ++bits_;
    slots_.assign(size_t{1} << bits_, no_id);
    for (uint32_t id = 0; id < rows.size(); ++id) {
      size_t slot = home(key(rows[id]));
      while (slots_[slot] != no_id) slot = next(slot);
      slots_[slot] = id;
    }
  }

  std::vector<uint32_t> slots_;
  unsigned bits_ = 6;
};

}  // namespace unspool::profile
