#include "profile/query/shares.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/query/events.h"
#include "profile/query/scale.h"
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
    : event_(profile.run.main_event()),
      now_(profile.run, whole.now),
      base_(profile.base ? Side(profile.base->run, whole.base) : Side()),
      has_base_(profile.base.has_value()),
      compares_shares_(profile.base && profile.base->comparison == Comparison::shares),
      amount_columns_(
          std::max<size_t>(amount_text(whole_of(now_), event_.unit).size(), event_.unit == Unit::bytes ? 8 : 7)) {}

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

std::string Shares::heading(Measure measure) const {
  const char* amount = event_.kind == Event::Kind::call ? "Calls" : "Events";
  if (event_.unit != Unit::count) amount = event_.unit == Unit::bytes ? "Bytes" : "Time";
  const std::string now =
      fmt::format("{:>6} {:>{}}  ", measure == &Tally::self ? "Self" : "Total", amount, amount_columns_ + 1);
  return has_base_ ? fmt::format("{}{:>{}}  ", now, "Change", amount_columns_ + 2) : now;
}

std::string Shares::cells(const Counts& counts, Measure measure) const {
  const uint64_t part = counts.now.*measure;
  const std::string now = fmt::format("{:>6} {:>{}}  ", part > 0 ? percent(part, now_.all) : "-",
                                      part > 0 ? amount_text(part, event_.unit) : "", amount_columns_ + 1);
  return has_base_ ? fmt::format("{}{:>{}}  ", now, change_text(counts, measure), amount_columns_ + 2) : now;
}

std::string Shares::change_text(const Counts& counts, Measure measure) const {
  const char* mark = is_noise(counts, measure) ? "~" : "";
  if (compares_shares_) {
    const double points = 100 * change(counts, measure);
    return std::abs(points) < 0.05 ? "" : fmt::format("{}{:+.1f}", mark, points);
  }
  const uint64_t now = counts.now.*measure;
  const uint64_t before = counts.base.*measure;
  if (now == before) return "";
  return fmt::format("{}{}{}", mark, now > before ? '+' : '-',
                     amount_text(now > before ? now - before : before - now, event_.unit));
}

}  // namespace unspool::profile
