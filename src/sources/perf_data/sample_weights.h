#pragma once

// What a perf.data's events measure and what their samples weigh, by perf's own rules.

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "profile/run.h"
#include "sources/perf/perf_record.h"
#include "sources/perf_data/event_list.h"

namespace unspool::sources::perf_data {

// Their ids are those of the list. A name that an earlier event has gets "#2", "#3" and so on.
std::vector<profile::Event> describe_events(const EventList& events);

class SampleWeights {
 public:
  // A sample weighs its period. One that carries the values of counters, as that of a group's leader does, is instead a
  // sample of each counter that has moved, and weighs the difference. Samples of one counter must come in order.
  std::vector<Weight> weigh(const ParsedRecord& sample, size_t source, const EventList& events);

 private:
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> last_values_;  // by id, and by thread if each has its own counter
};

}  // namespace unspool::sources::perf_data
