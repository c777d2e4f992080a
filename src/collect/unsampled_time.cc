#include "collect/unsampled_time.h"

#include <algorithm>
#include <cmath>

namespace unspool::collect {

void UnsampledTime::add_sample(uint64_t periods) {
  sampled_periods_ += periods;
  largest_count_ = std::max(largest_count_, periods);
}

void UnsampledTime::add_reading(uint64_t time_ns, uint64_t used_ns) {
  const uint64_t missing_ns = used_ns - std::min(used_ns, sampled_ns());
  if (time_ns > marks_.back().time_ns) marks_.push_back({time_ns, std::max(missing_ns, marks_.back().missing_ns)});
}

std::vector<UnsampledTime::Slice> UnsampledTime::finish(uint64_t end_ns, uint64_t used_ns) {
  const uint64_t error_ns = used_ns / 100 + (2 + largest_count_) * period_ns_;
  if (used_ns <= sampled_ns() + error_ns) return {};
  // What the readings do not account for is spread evenly.
  const uint64_t missing_ns = used_ns - sampled_ns();
  const uint64_t start_ns = marks_.front().time_ns;
  marks_.push_back({std::max(end_ns, marks_.back().time_ns + 1), marks_.back().missing_ns});
  const double rate = static_cast<double>(missing_ns - std::min(missing_ns, marks_.back().missing_ns)) /
                      static_cast<double>(marks_.back().time_ns - start_ns);
  for (Mark& mark : marks_)
    mark.missing_ns += static_cast<uint64_t>(rate * static_cast<double>(mark.time_ns - start_ns));

  constexpr uint64_t periods_per_slice = 10;
  const uint64_t total = (missing_ns + period_ns_ / 2) / period_ns_;
  const double scale = static_cast<double>(total) / static_cast<double>(marks_.back().missing_ns);
  std::vector<Slice> slices;
  uint64_t given = 0;
  for (size_t i = 1; i < marks_.size(); ++i) {
    const Mark& from = marks_[i - 1];
    const uint64_t length_ns = marks_[i].time_ns - from.time_ns;
    const uint64_t steps = length_ns / (periods_per_slice * period_ns_) + 1;
    for (uint64_t step = 0; step < steps; ++step) {
      const double missing = std::lerp(static_cast<double>(from.missing_ns), static_cast<double>(marks_[i].missing_ns),
                                       static_cast<double>(step + 1) / static_cast<double>(steps));
      const auto due = static_cast<uint64_t>(std::llround(missing * scale));
      if (due > given) slices.push_back({from.time_ns + length_ns / steps * step, due - given});
      given = std::max(given, due);
    }
  }
  return slices;
}

}  // namespace unspool::collect
