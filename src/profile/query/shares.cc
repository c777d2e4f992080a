#include "profile/query/shares.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/numbers.h"

namespace unspool::profile {

uint64_t count_samples(std::span<const Sample> samples) {
  uint64_t count = 0;
  for (const Sample& sample : samples) count += sample.count;
  return count;
}

uint64_t total_weight(std::span<const Sample> samples) {
  uint64_t weight = 0;
  for (const Sample& sample : samples) weight += sample.weight;
  return weight;
}

Shares::Shares(const Profile& profile)
    : all_(total_weight(profile.samples)),
      all_in_base_(profile.base ? total_weight(profile.base->samples) : 0),
      has_base_(profile.base.has_value()) {}

double Shares::largest(const Counts& counts, Measure measure) const {
  return std::max(share(counts.now.*measure, all_), share(counts.base.*measure, all_in_base_));
}

double Shares::change(const Counts& counts, Measure measure) const {
  return share(counts.now.*measure, all_) - share(counts.base.*measure, all_in_base_);
}

std::pair<double, double> Shares::rank(const Counts& counts, Measure measure) const {
  const Measure other = measure == &Tally::self ? &Tally::total : &Tally::self;
  // Rounded, so that equal changes tie whatever shares they come from.
  return {std::round(std::abs(change(counts, measure)) * 1e12), largest(counts, has_base_ ? measure : other)};
}

std::string Shares::heading(Measure measure) const {
  return fmt::format("{:>6}  {}", measure == &Tally::self ? "Self" : "Total", has_base_ ? "Change  " : "");
}

std::string Shares::cells(const Counts& counts, Measure measure) const {
  const uint64_t part = counts.now.*measure;
  std::string now = fmt::format("{:>6}  ", part > 0 ? percent(part, all_) : "-");
  if (!has_base_) return now;
  const double points = 100 * change(counts, measure);
  return now + (std::abs(points) < 0.05 ? std::string(8, ' ') : fmt::format("{:>+6.1f}  ", points));
}

}  // namespace unspool::profile
