#include "profile/query/scale.h"

#include <algorithm>

#include "profile/query/rates.h"
#include "support/numbers.h"

namespace unspool::profile {
namespace {

Scale in_unit(Unit unit) { return {1, unit, unit == Unit::bytes ? "byte" : "event"}; }

Scale choose(const Run& run, std::span<const Sample> samples, std::span<const Sample> compared) {
  const uint64_t step = common_weight(samples);
  if (step == 0 || common_weight(compared) == 0 || run.main_event().unit == Unit::bytes)
    return in_unit(run.main_event().unit);
  return {step, Unit::count, run.main_event().sample_noun()};
}

}  // namespace

Scale Scale::of(const Profile& profile) {
  const bool follows_base = profile.base && !compares_rates(profile);
  return choose(profile.run, profile.samples, follows_base ? profile.base->samples : std::span<const Sample>());
}

Scale Scale::of_base(const Profile& profile) {
  if (compares_rates(profile)) return in_unit(profile.run.main_event().unit);
  return profile.base ? choose(profile.base->run, profile.base->samples, profile.samples) : Scale();
}

std::string Scale::text(uint64_t weight) const {
  return unit == Unit::nanoseconds ? short_time(weight) : count_of(number(weight), noun);
}

std::string weight_text(uint64_t weight, Unit unit) { return in_unit(unit).text(weight); }

std::string amount_text(uint64_t weight, Unit unit) {
  if (unit == Unit::nanoseconds) return short_time(weight);
  return unit == Unit::bytes ? short_size(weight) : with_commas(weight);
}

// A weight that has no samples must be a whole number of them.
uint64_t common_weight(std::span<const Sample> samples) {
  if (samples.empty()) return 1;
  const auto first = std::ranges::find_if(samples, [](const Sample& sample) { return sample.count > 0; });
  const uint64_t step = first != samples.end() ? first->weight / first->count : 0;
  const auto agrees = [&](const Sample& sample) {
    return sample.count > 0 ? sample.weight == sample.count * step : sample.weight % step == 0;
  };
  return step != 0 && std::ranges::all_of(samples, agrees) ? step : 0;
}

}  // namespace unspool::profile
