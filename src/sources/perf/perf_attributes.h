#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "sources/engine.h"

namespace unspool::sources {

// The events to open, with each feature that this kernel has and allows us.
struct PerfAttributes {
  perf_event_attr side_band;  // mappings, threads and, for time off the CPU, switches
  perf_event_attr ticks;
  std::optional<perf_event_attr> switches;  // a sample whenever a thread leaves its CPU

  bool has_ticks() const { return ticks.sample_period != 0 || ticks.context_switch != 0; }
  bool samples_kernel() const { return ticks.exclude_kernel == 0; }
};

// Without `copy_stacks`, the samples are left for a BPF program to fill. Without `has_cpu_time`, the ticks are of
// an event that never occurs.
PerfAttributes choose_perf_attributes(const Scope& scope, const SamplingOptions& options, bool copy_stacks,
                                      bool has_cpu_time = true);

}  // namespace unspool::sources
