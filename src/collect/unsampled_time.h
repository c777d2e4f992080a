#pragma once

#include <cstdint>
#include <vector>

namespace unspool::collect {

// Works out how much CPU time has no samples, and when it was used. The scheduler's total is known only at the end, so
// the engine's readings during the recording serve just to place it in time.
class UnsampledTime {
 public:
  struct Slice {
    uint64_t time_ns = 0;
    uint64_t periods = 0;
  };

  UnsampledTime(uint64_t start_ns, uint64_t period_ns) : period_ns_(period_ns), marks_{{start_ns, 0}} {}

  // These two come in order of time. `used_ns` counts from the start.
  void add_sample(uint64_t periods);
  void add_reading(uint64_t time_ns, uint64_t used_ns);

  uint64_t sampled_ns() const { return sampled_periods_ * period_ns_; }

  // What the samples lack of `used_ns`. Nothing if that is within the error of sampling.
  std::vector<Slice> finish(uint64_t end_ns, uint64_t used_ns);

 private:
  struct Mark {
    uint64_t time_ns = 0;
    uint64_t missing_ns = 0;  // up to then; it never falls
  };

  const uint64_t period_ns_;
  std::vector<Mark> marks_;
  uint64_t sampled_periods_ = 0;
  uint64_t largest_count_ = 0;
};

}  // namespace unspool::collect
