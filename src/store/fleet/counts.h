#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "store/fleet/key_index.h"

namespace unspool::store {

// What a report keeps apart, besides stacks and times.
struct Series {
  std::string executable;
  uint32_t frequency_hz = 0;
  bool is_wait = false;
  std::optional<std::string> group;  // its value of Query::by

  auto operator<=>(const Series&) const = default;
};

// Adds up samples by series, bin of time and stack. Bins start on multiples of their length, which is a round number of
// seconds. They widen to stay few, to be no shorter than a window, and to bound the memory.
class Counts {
 public:
  static constexpr uint32_t most_bins = 400;

  struct Cell {
    uint32_t stack = 0;  // its number among keys()
    uint64_t count = 0;
  };

  struct Slot {
    std::vector<Cell> cells;
    size_t merged = 0;  // so many at the start have no stack twice
  };

  using Slots = std::map<std::pair<uint32_t, Series>, Slot>;  // by the start of the bin

  Counts() = default;
  explicit Counts(size_t most_cells) : most_cells_(most_cells) {}

  // Makes room on the axis, whether or not the window has samples.
  void include_window(uint32_t time, uint32_t duration_ms);

  // For uint32_t and uint64_t. Throws Failure for lists that differ in length, and for a sum that overflows.
  template <class Count>
  void add(const Series& series, uint32_t time, const std::vector<uint64_t>& stacks, const std::vector<Count>& counts);

  // Afterwards no slot has a stack twice.
  void merge();

  bool empty() const { return keys_.all().empty(); }
  uint32_t bin_seconds() const { return bin_seconds_; }
  uint32_t bin_of(uint32_t time) const { return time - (time % bin_seconds_); }
  uint32_t first_bin() const { return bin_of(first_); }
  uint32_t last_bin() const { return bin_of(last_); }
  Slots& slots() { return slots_; }
  const KeyIndex& keys() const { return keys_; }

 private:
  void merge(Slot& slot);
  void widen();

  size_t most_cells_ = 4'000'000;
  size_t merged_cells_ = 0;
  uint32_t bin_seconds_ = 1;
  uint32_t first_ = UINT32_MAX;  // of the windows' starts
  uint32_t last_ = 0;
  KeyIndex keys_;
  Slots slots_;
  std::vector<uint32_t> places_;  // by stack: where it last was among the merged cells of some slot
};

}  // namespace unspool::store
