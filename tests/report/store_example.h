#pragma once

#include <string>
#include <vector>

#include "profile/example.h"
#include "report/report.h"
#include "support/clock.h"

namespace unspool::test {

// A profile as a store gives it, sampled at 100 Hz.
class StoreExample : public Example {
 public:
  static constexpr uint64_t four_pm = 1'769'875'200;  // 2026-01-31T16:00:00Z
  static constexpr uint64_t period_ns = 10 * millisecond;

  explicit StoreExample(size_t bins, uint32_t hosts = 1, uint64_t start = four_pm, uint64_t bin_seconds = 10) {
    const uint64_t bin_ns = bin_seconds * second;
    profile().run = {.target = "agent.db",
                     .events = {profile::Event::cpu_time("cpu-clock", 100)},
                     .start_unix_ns = start * second,
                     .duration_ns = bins * bin_ns,
                     .coverage = {{bin_ns, std::vector(bins, profile::Coverage::Bin{bin_ns, hosts * bin_ns}), hosts}}};
  }

  profile::Coverage& coverage() { return profile().run.coverage.value(); }

  // So many samples in each of the bins from `first` and below `end`.
  void fill(size_t first, size_t end, uint64_t count, const std::vector<Call>& path,
            const std::string& executable = "shop", bool waits = false) {
    waits ? add_wait(1, path) : add(1, executable, path);
    profile::Sample sample = profile().samples.back();
    profile().samples.pop_back();
    sample.thread = builder.thread({.name = executable});
    sample.count = count;
    sample.weight = count * period_ns;
    for (size_t bin = first; bin < end; ++bin) {
      sample.time_ns = bin * coverage().bin_ns;
      profile().samples.push_back(sample);
    }
  }

  // One core is busy for an hour, and seven more from 16:04:10 to 16:04:30. From 16:20 to 16:30 nothing runs, and from
  // 16:40 to 16:50 no agent does.
  static StoreExample with_spike(uint64_t start = four_pm) {
    StoreExample store(360, 2, start);
    for (const auto& [first, end] : {std::pair(0, 120), {180, 240}, {300, 360}})
      store.fill(first, end, 1000, {"main", "serve"});
    store.fill(25, 27, 7000, {"main", "compact"}, "db");
    std::fill_n(store.coverage().bins.begin() + 240, 60, profile::Coverage::Bin());
    return store;
  }

  std::vector<profile::Profile> views(const std::string& format, StoreExample* base = nullptr,
                                      profile::ViewOptions options = {}) {
    options.comparison = profile::Comparison::rates;
    return make_views({profile(), "agent.db"},
                      base != nullptr ? std::optional(profile::NamedProfile{base->profile(), "old.db"}) : std::nullopt,
                      report::view_for(format, options));
  }
};

}  // namespace unspool::test
