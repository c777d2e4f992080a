#pragma once

#include <cstddef>
#include <cstdint>

#include "profile/sink.h"

namespace unspool::profile {

// The sink of a profile that stays in memory. It bounds that by giving up precision in time: equal samples that are
// close together become one.
class SampleMerger final : public Sink {
 public:
  explicit SampleMerger(size_t limit = 1'000'000) : limit_(limit) {}

  // Does nothing below the limit. Only samples that differ in more than time can pass it.
  void flush(Profile& profile) override;

  // If any were merged.
  void add_note(Run& run) const;

 private:
  size_t limit_;
  uint64_t step_ns_ = 0;
};

}  // namespace unspool::profile
