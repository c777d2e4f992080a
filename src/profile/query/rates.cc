#include "profile/query/rates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/query/shares.h"
#include "profile/query/time_axis.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/numbers.h"

namespace unspool::profile {
namespace {

// As in "3 hosts for 20 min".
std::string describe_coverage(const Coverage& coverage) {
  const double seconds = host_seconds(coverage);
  if (coverage.hosts <= 1) return "1 host for " + length_text(seconds);
  return fmt::format("{} for a mean of {}", count_of(coverage.hosts, "host"), length_text(seconds / coverage.hosts));
}

}  // namespace

double host_seconds(const Coverage& coverage) {
  double seconds = 0;
  for (const Coverage::Bin& bin : coverage.bins) seconds += share(bin.host_ns, second);
  return seconds;
}

double share_with_waits(const Run& run) {
  if (!run.coverage || !run.wait_coverage || host_seconds(*run.coverage) == 0) return 1;
  return host_seconds(*run.wait_coverage) / host_seconds(*run.coverage);
}

void count_only_lifetime(Profile& profile) {
  const auto [first, last] = std::ranges::minmax(profile.samples, {}, &Sample::time_ns);
  for (std::optional<Coverage>* coverage : {&profile.run.coverage, &profile.run.wait_coverage}) {
    for (size_t bin = 0; *coverage && bin < (*coverage)->bins.size(); ++bin) {
      const uint64_t time_ns = bin * (*coverage)->bin_ns;
      if (time_ns < first.time_ns || time_ns > last.time_ns) (*coverage)->bins[bin].host_ns = 0;
    }
  }
}

double base_factor(const Profile& profile) {
  if (!compares_rates(profile)) return 1;
  return host_seconds(profile.run.coverage.value()) / host_seconds(profile.base.value().run.coverage.value());
}

uint64_t Multiplier::operator()(uint64_t number) {
  if (factor_ == 1) return number;
  double whole = 0;
  left_over_ = std::modf(static_cast<double>(number) * factor_ + left_over_, &whole);
  return static_cast<uint64_t>(whole);
}

void scale_base(Profile& profile) {
  std::vector<Sample>& samples = profile.base.value().samples;
  const double factor = base_factor(profile);
  if (!std::isnormal(factor))
    throw Failure("cannot compare rates, since the windows of one side have no length; use --compare shares");
  if (static_cast<double>(total_weight(samples)) * factor >= static_cast<double>(INT64_MAX))
    throw Failure("cannot compare rates, since the base would be scaled to over 292 years; use --compare shares");
  Multiplier scaled(factor);
  for (Sample& sample : samples) sample.weight = scaled(sample.weight);
}

std::string describe_rates(const Profile& profile) {
  return fmt::format(
      "Rates per host are compared: this profile has {}, and the base {}. The base's amounts are "
      "multiplied by {}.",
      describe_coverage(profile.run.coverage.value()), describe_coverage(profile.base.value().run.coverage.value()),
      three_figures(base_factor(profile)));
}

}  // namespace unspool::profile
