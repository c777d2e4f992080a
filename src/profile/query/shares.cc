#include "profile/query/shares.h"

#include <algorithm>
#include <cmath>

#include "profile/query/events.h"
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

// The number of samples in any part is a Poisson variable, and each adds about the mean weight. A store's waits
// are sampled, also where its agents' rates differ and so the event has none.
double sampling_variance(const Run& run, std::span<const Sample> samples) {
  const Event& event = run.main_event();
  if ((is_measured_wait(event) && !run.coverage) || (event.unit == Unit::bytes && event.period == 1)) return 0;
  const double mean_weight = share(total_weight(samples), count_samples(samples));
  return event.unit == Unit::nanoseconds || mean_weight > 1 ? mean_weight : 0;
}

Shares::Side::Side(const Run& run, std::span<const Sample> samples)
    : all(total_weight(samples)), variance_per_unit(sampling_variance(run, samples)) {}

Shares::Shares(const Profile& profile, Sides whole)
    : now_(profile.run, whole.now),
      base_(profile.base ? Side(profile.base->run, whole.base) : Side()),
      has_base_(profile.base.has_value()),
      compares_shares_(profile.base && profile.base->comparison == Comparison::shares) {}

double Shares::largest(const Counts& counts, Measure measure) const {
  return std::max(share(counts.now.*measure, whole_of(now_)), share(counts.base.*measure, whole_of(base_)));
}

double Shares::change(const Counts& counts, Measure measure) const {
  return has_base_ ? share(counts.now.*measure, whole_of(now_)) - share(counts.base.*measure, whole_of(base_)) : 0;
}

// If nothing has changed, either amount estimates both. So each is also tried with the other side's samples: a short
// range may well have none of a function that a long one has often.
bool Shares::is_noise(const Counts& counts, Measure measure) const {
  const auto variance = [&](double part, const Side& side) {
    return part * side.variance_per_unit * share(1, whole_of(side)) * (compares_shares_ ? 1 - part : 1);
  };
  const double now = share(counts.now.*measure, whole_of(now_));
  const double before = share(counts.base.*measure, whole_of(base_));
  const double exchanged = variance(before, now_) + variance(now, base_);
  const double size = std::abs(change(counts, measure));
  return size > 0 && size < 3 * std::sqrt(std::max(variance(now, now_) + variance(before, base_), exchanged));
}

std::tuple<bool, double, double> Shares::rank(const Counts& counts, Measure measure) const {
  const Measure other = measure == &Tally::self ? &Tally::total : &Tally::self;
  if (!has_base_) return {true, largest(counts, measure), largest(counts, other)};
  // Rounded, so that equal changes tie whatever shares they come from.
  const double size = std::round(std::abs(change(counts, measure)) * 1e12);
  return {size > 0 && !is_noise(counts, measure), size, largest(counts, measure)};
}

}  // namespace unspool::profile
