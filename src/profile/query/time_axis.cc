#include "profile/query/time_axis.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/numbers.h"

namespace unspool::profile {

Load measure_load(const Run& run, std::span<const Sample> samples, Event::Kind kind) {
  if (!run.coverage || run.coverage->bins.empty() || std::ranges::count(run.events, kind, &Event::kind) == 0) return {};
  const Coverage& coverage = kind == Event::Kind::wait && run.wait_coverage ? *run.wait_coverage : *run.coverage;
  std::vector<uint64_t> weights(coverage.bins.size());
  for (const Sample& sample : samples) {
    if (run.events[sample.event].kind == kind) weights.at(sample.time_ns / coverage.bin_ns) += sample.weight;
  }
  Load load(weights.size());
  for (size_t bin = 0; bin < load.size(); ++bin) {
    if (coverage.bins[bin].watched_ns > 0) load[bin] = share(weights[bin], coverage.bins[bin].watched_ns);
  }
  return load;
}

std::optional<Peak> find_peak(const Load& load) {
  std::vector<double> watched;
  for (const std::optional<double>& height : load) {
    if (height) watched.push_back(*height);
  }
  std::ranges::sort(watched);
  if (watched.empty() || watched.back() == 0) return std::nullopt;
  const auto bin = static_cast<size_t>(std::ranges::max_element(load) - load.begin());
  Peak peak = {bin, watched.back(), watched[(watched.size() - 1) / 2], bin, bin + 1};
  const double halfway = (peak.height + peak.median) / 2;
  while (peak.first > 0 && load[peak.first - 1] >= halfway) --peak.first;
  while (peak.end < load.size() && load[peak.end] >= halfway) ++peak.end;
  return peak;
}

std::string three_figures(double number) {
  return number >= 999.5 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string length_text(double seconds) {
  constexpr double minute = 60;
  constexpr double hour = 60 * minute;
  constexpr double day = 24 * hour;
  if (seconds < 2 * minute) return three_figures(seconds) + " s";
  if (seconds < 2 * hour) return three_figures(seconds / minute) + " min";
  return seconds < 2 * day ? three_figures(seconds / hour) + " h" : three_figures(seconds / day) + " days";
}

}  // namespace unspool::profile
