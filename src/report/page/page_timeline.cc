#include "report/page/page_timeline.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "profile/labels.h"
#include "support/clock.h"

namespace unspool::report {
namespace {

using Cell = PageTimeline::Cell;

constexpr uint64_t most_bins = 1024;
constexpr uint32_t bins_never_merged = 16;
constexpr size_t own_lanes = 200;
constexpr size_t named_pools = 55;
constexpr uint64_t fewest_periods_in_bin = 4;  // with fewer, a busy thread would flicker

uint64_t period_ns(const Run& run) {
  return run.main_event().frequency_hz == 0 ? 0 : second / run.main_event().frequency_hz;
}

// A store's waits are sums that lie within their bin.
bool is_spread(const Profile& profile, const Sample& sample) {
  return !profile.run.coverage && sample.count > 1 && profile.run.events[sample.event].is_wait();
}

// By row: the first with samples that is the same thread. Grouping gives a thread a row for each group.
std::vector<ThreadId> find_first_rows(const Profile& profile, std::span<const uint64_t> samples) {
  std::map<std::tuple<uint32_t, uint32_t, std::string_view, std::string_view>, ThreadId> first;
  std::vector<ThreadId> rows(samples.size());
  for (ThreadId id = 0; id < rows.size(); ++id) {
    const Thread& row = profile.threads[id];
    rows[id] =
        samples[id] == 0 ? id : first.try_emplace({row.pid, row.tid, row.name, row.executable}, id).first->second;
  }
  return rows;
}

// The threads with the most samples get a lane each, the next are pooled by name, and the rest share the last lane.
void assign_lanes(const Profile& profile, PageTimeline& timeline) {
  std::vector<uint64_t> samples(profile.threads.size());
  for (const Sample& sample : profile.samples) ++samples[sample.thread];
  const std::vector<ThreadId> first_rows = find_first_rows(profile, samples);
  std::vector<ThreadId> busiest;
  for (ThreadId id = 0; id < samples.size(); ++id) {
    if (first_rows[id] != id) {
      samples[first_rows[id]] += samples[id];
    } else if (samples[id] > 0) {
      busiest.push_back(id);
    }
  }
  std::ranges::sort(busiest, {}, [&](ThreadId id) { return std::pair(~samples[id], id); });

  std::vector<PageTimeline::Lane>& lanes = timeline.lanes;
  timeline.lane_of.resize(samples.size());
  std::unordered_map<std::string_view, size_t> pools;
  for (const ThreadId id : busiest) {
    const Thread& thread = profile.threads[id];
    size_t lane = std::min(lanes.size(), own_lanes + named_pools);
    const bool is_new_name = lane < own_lanes || pools.try_emplace(thread.name, lane).second;
    if (!is_new_name) lane = pools[thread.name];
    if (lane == lanes.size()) lanes.emplace_back();
    ++lanes[lane].threads;
    if (is_new_name) lanes[lane].names.push_back(id);
    if (profile.threads[lanes[lane].names.front()].command != thread.command) lanes[lane].one_command = false;
    timeline.lane_of[id] = static_cast<uint16_t>(lane);
  }
  for (ThreadId id = 0; id < samples.size(); ++id) timeline.lane_of[id] = timeline.lane_of[first_rows[id]];
}

// Samples that were added up over windows have times that are multiples of the window, and so must the bins be.
// Sums over the whole run all lie at its start, and get one bin. The samples of a heap's peak lie at one time too, but
// its levels do not.
void choose_bins(const Profile& profile, PageTimeline& timeline) {
  if (const auto& coverage = profile.run.coverage; coverage && !coverage->bins.empty()) {
    timeline.bin_ns = coverage->bin_ns;
    timeline.bins = static_cast<uint32_t>(coverage->bins.size());
    return;
  }
  uint64_t last_ns = std::max<uint64_t>(profile.run.duration_ns, 1) - 1;
  uint64_t window_ns = 0;
  for (const Sample& sample : profile.samples) {
    last_ns = std::max(last_ns, sample.time_ns);
    window_ns = std::gcd(window_ns, sample.time_ns);
  }
  if (!profile.run.memory.empty()) window_ns = profile.run.duration_ns / profile.run.memory.size() + 1;
  const auto is_wait = [&](const Sample& sample) { return is_spread(profile, sample); };
  if (window_ns == 0 && std::ranges::none_of(profile.samples, is_wait)) window_ns = last_ns + 1;
  const uint64_t grain_ns = std::max({window_ns, fewest_periods_in_bin * period_ns(profile.run), uint64_t{1}});
  timeline.bin_ns = (last_ns / grain_ns / most_bins + 1) * grain_ns;
  timeline.bins = static_cast<uint32_t>(last_ns / timeline.bin_ns + 1);
}

// Stable. Keys are below `key_count`.
template <class Key>
void counting_sort(std::span<const Cell> from, std::span<Cell> to, size_t key_count, Key key) {
  std::vector<uint32_t> next(key_count);
  for (const Cell& cell : from) ++next[key(cell)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), uint32_t{0});
  for (const Cell& cell : from) to[next[key(cell)]++] = cell;
}

void sort_by_node(std::span<Cell> cells, std::vector<Cell>& spare) {
  constexpr uint32_t radix = 256;
  if (cells.size() < radix) {
    std::ranges::sort(cells, {}, &Cell::node);
    return;
  }
  spare.resize(cells.size());
  for (const unsigned shift : {0, 16}) {
    counting_sort(cells, spare, radix, [=](const Cell& cell) { return (cell.node >> shift) % radix; });
    counting_sort(spare, cells, radix, [=](const Cell& cell) { return (cell.node >> shift) / radix % radix; });
  }
}

// By slot first, so that the cells of each are then sorted within the processor's cache.
void sort_cells(PageTimeline& timeline) {
  std::vector<Cell>& cells = timeline.cells;
  const auto slot = [&](const Cell& cell) { return size_t{cell.lane} * timeline.bins + cell.bin; };
  if (!std::ranges::is_sorted(cells, {}, slot)) {
    std::vector<Cell> sorted(cells.size());
    counting_sort(cells, sorted, timeline.lanes.size() * timeline.bins, slot);
    cells = std::move(sorted);
  }
  std::vector<Cell> spare;
  for (auto first = cells.begin(); first != cells.end();) {
    const auto end = std::ranges::upper_bound(first, cells.end(), slot(*first), {}, slot);
    sort_by_node({std::exchange(first, end), end}, spare);
  }
}

void merge_equal_cells(PageTimeline& timeline) {
  sort_cells(timeline);
  std::vector<Cell>& cells = timeline.cells;
  const auto key = [](const Cell& cell) { return std::tuple(cell.node, cell.bin, cell.lane); };
  size_t kept = 0;
  for (const Cell& cell : cells) {
    if (kept > 0 && key(cells[kept - 1]) == key(cell)) {
      cells[kept - 1].amount += cell.amount;
      cells[kept - 1].duration_ns += cell.duration_ns;
    } else {
      cells[kept++] = cell;
    }
  }
  cells.resize(kept);
}

void shrink(PageTimeline& timeline, size_t most_cells) {
  merge_equal_cells(timeline);
  while (timeline.cells.size() > most_cells && timeline.bins > bins_never_merged) {
    timeline.bin_ns *= 2;
    timeline.bins = (timeline.bins + 1) / 2;
    for (Cell& cell : timeline.cells) cell.bin /= 2;
    merge_equal_cells(timeline);
  }
}

// The units of the cell's amount lie `step_ns` apart from `start_ns` on, each in its own bin. Any past the end are in
// the last.
void spread(PageTimeline& timeline, Cell cell, uint64_t start_ns, uint64_t step_ns) {
  const uint64_t whole = cell.amount;
  for (uint64_t placed = 0; placed < whole; placed += cell.amount) {
    const uint64_t time_ns = start_ns + placed * step_ns;
    cell.bin = static_cast<uint16_t>(std::min<uint64_t>(time_ns / timeline.bin_ns, timeline.bins - 1));
    cell.amount = whole - placed;
    if (step_ns > 0 && cell.bin + 1U < timeline.bins) {
      cell.amount = std::min(cell.amount, (timeline.bin_ns - time_ns % timeline.bin_ns - 1) / step_ns + 1);
    }
    timeline.cells.push_back(cell);
  }
}

}  // namespace

PageTimeline build_timeline(const Profile& profile, std::span<const uint32_t> nodes, uint64_t step, size_t most_cells) {
  PageTimeline timeline;
  assign_lanes(profile, timeline);
  choose_bins(profile, timeline);
  const LabelReader durations(profile, duration_label);
  timeline.has_durations =
      profile.run.main_event().kind == Event::Kind::call &&
      std::ranges::any_of(profile.samples, [&](const Sample& sample) { return durations.of(sample).has_value(); });
  size_t crowded = 2 * most_cells;
  timeline.cells.reserve(std::min(profile.samples.size(), crowded + most_bins));
  for (size_t id = 0; id < profile.samples.size(); ++id) {
    const Sample& sample = profile.samples[id];
    const Cell cell = {.lane = timeline.lane_of[sample.thread],
                       .node = nodes[id],
                       .amount = sample.weight / step,
                       .duration_ns = durations.of(sample).value_or(0)};
    spread(timeline, cell, sample.time_ns, is_spread(profile, sample) ? step : 0);
    if (timeline.cells.size() < crowded) continue;
    shrink(timeline, most_cells);
    crowded = std::max(crowded, 2 * timeline.cells.size());
  }
  shrink(timeline, most_cells);
  return timeline;
}

}  // namespace unspool::report
