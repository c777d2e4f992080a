#pragma once

// Events as perf spells them.

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

#include "sources/engine.h"

namespace unspool::sources {

constexpr const char* pmu_folder = "/sys/bus/event_source/devices";

struct NamedEvent {
  std::string name;
  // Only what selects it, its precision and its rate are set. With a rate of 0, the engine chooses.
  perf_event_attr attributes = {};
  bool wants_user = false;  // if neither, all that is allowed
  bool wants_kernel = false;
};

struct WantedEvents {
  bool has_cpu_time = false;  // plain cpu-clock, which is not among the others
  std::vector<NamedEvent> counters;
};

// Those of `options.events`. Throws Failure, with suggestions for a name that is unknown.
WantedEvents parse_events(const SamplingOptions& options, const std::string& pmus = pmu_folder);

// The usual name of a hardware or software event, or null.
const char* find_event_name(uint32_t type, uint64_t config);

inline bool is_clock(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_SOFTWARE &&
         (attributes.config == PERF_COUNT_SW_CPU_CLOCK || attributes.config == PERF_COUNT_SW_TASK_CLOCK);
}

}  // namespace unspool::sources
