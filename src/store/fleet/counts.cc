#include "store/fleet/counts.h"

#include <algorithm>
#include <array>

#include "store/fleet/row_binary.h"

namespace unspool::store {
namespace {

// Each divides the next. Longer ones double.
constexpr std::array<uint32_t, 12> bin_lengths = {5, 10, 20, 60, 120, 600, 1200, 3600, 7200, 21600, 43200, 86400};
constexpr uint32_t bins_always_kept = 16;
constexpr size_t fewest_cells_to_merge = 1024;

}  // namespace

void Counts::include_window(uint32_t time, uint32_t duration_ms) {
  first_ = std::min(first_, time);
  last_ = std::max(last_, time);
  while (uint64_t{bin_seconds_} * 1000 < duration_ms || (last_bin() - first_bin()) / bin_seconds_ >= most_bins) widen();
}

template <class Count>
void Counts::add(const Series& series, uint32_t time, const std::vector<uint64_t>& stacks,
                 const std::vector<Count>& counts) {
  require_well_formed(stacks.size() == counts.size(), "sample");
  if (stacks.empty()) return;
  include_window(time, 0);
  Slot& slot = slots_[{bin_of(time), series}];
  for (const uint64_t key : stacks) keys_.prefetch(key);
  for (size_t i = 0; i < stacks.size(); ++i) slot.cells.push_back({keys_.intern(stacks[i]), counts[i]});
  if (slot.cells.size() >= (2 * slot.merged) + fewest_cells_to_merge) merge(slot);
  if (merged_cells_ > most_cells_ && (last_bin() - first_bin()) / bin_seconds_ > bins_always_kept) widen();
}

template void Counts::add(const Series&, uint32_t, const std::vector<uint64_t>&, const std::vector<uint32_t>&);
template void Counts::add(const Series&, uint32_t, const std::vector<uint64_t>&, const std::vector<uint64_t>&);

void Counts::merge() {
  for (auto& [place, slot] : slots_) merge(slot);
}

// A place is believed only if the cell there has that stack, so none is ever cleared.
void Counts::merge(Slot& slot) {
  if (slot.merged == slot.cells.size()) return;
  places_.resize(keys_.all().size());
  uint32_t kept = 0;
  for (const Cell cell : slot.cells) {
    uint32_t& place = places_[cell.stack];
    if (place < kept && slot.cells[place].stack == cell.stack) {
      require_well_formed((slot.cells[place].count += cell.count) >= cell.count, "sample");
    } else {
      slot.cells[place = kept++] = cell;
    }
  }
  slot.cells.resize(kept);
  merged_cells_ += kept - std::exchange(slot.merged, kept);
}

void Counts::widen() {
  const auto* next = std::ranges::upper_bound(bin_lengths, bin_seconds_);
  bin_seconds_ = next != bin_lengths.end() ? *next : 2 * bin_seconds_;
  for (Slots narrow = std::exchange(slots_, {}); !narrow.empty(); narrow.erase(narrow.begin())) {
    const auto& [place, slot] = *narrow.begin();
    std::vector<Cell>& cells = slots_[{bin_of(place.first), place.second}].cells;
    cells.insert(cells.end(), slot.cells.begin(), slot.cells.end());
  }
  merged_cells_ = 0;
  merge();
}

}  // namespace unspool::store
