#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "report/formats.h"

namespace unspool::report {

// Every sample, added up by lane, bin of time and path. Only the resolution is bounded: no count is an estimate.
struct PageTimeline {
  // A thread, or a pool of the quieter ones.
  struct Lane {
    uint32_t threads = 0;
    bool one_command = true;
    std::vector<ThreadId> names;  // a thread of each
  };

  struct Cell {
    uint16_t lane = 0;
    uint16_t bin = 0;
    uint32_t node = 0;
    uint64_t amount = 0;       // the weight, in steps
    uint64_t duration_ns = 0;  // the sum of the samples' duration labels
  };

  uint64_t bin_ns = 1;
  uint32_t bins = 1;
  bool has_durations = false;
  std::vector<Lane> lanes;
  std::vector<Cell> cells;        // in order of lane, bin and node
  std::vector<uint16_t> lane_of;  // by thread

  // The lane and the bin in which a sample starts, as one number.
  size_t slot_of(const Sample& sample) const {
    return size_t{lane_of[sample.thread]} * bins + std::min<uint64_t>(sample.time_ns / bin_ns, bins - 1);
  }
};

// `nodes` has each sample's path, and `step` divides every weight. Bins are widened to keep within `most_cells`, for as
// long as there are more than 16.
PageTimeline build_timeline(const Profile& profile, std::span<const uint32_t> nodes, uint64_t step,
                            size_t most_cells = 4'000'000);

}  // namespace unspool::report
