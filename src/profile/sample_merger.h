#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// Bounds the memory of a growing list of samples by giving up precision in time: equal samples that are close together
// become one with their total count.
class SampleMerger {
 public:
  explicit SampleMerger(size_t limit = 1'000'000) : limit_(limit) {}

  // Does nothing below the limit. Only samples that differ in more than time can pass it.
  void keep_small(std::vector<Sample>& samples);

  // If any were merged.
  void add_note(Run& run) const;

 private:
  size_t limit_;
  uint64_t step_ns_ = 0;
};

}  // namespace unspool::profile
