#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "profile/run.h"
#include "sources/perf/perf_record.h"
#include "unwind/bytes/region.h"

namespace unspool::sources::perf_data {

struct RecordedEvent {
  perf_event_attr attribute = {};
  std::string name;

  bool is_off_cpu_time() const { return name.starts_with("offcpu-time"); }
};

// The events that were recorded. Each has its own layout of records, and an id for each CPU or thread it was opened on.
class EventList {
 public:
  void add(const Region& attribute, const Region& ids);
  void rename(size_t index, std::string name);

  size_t size() const { return events_.size(); }
  const RecordedEvent& operator[](size_t index) const { return events_[index]; }

  std::optional<size_t> with_id(uint64_t id) const;

  // The event whose layout one of the kernel's records has. Nothing if the record names none of them.
  std::optional<size_t> source_of(const Region& record) const;

 private:
  std::vector<RecordedEvent> events_;
  std::map<uint64_t, size_t> by_id_;  // a file could choose ids that collide in a hash table
};

// What the events measure. Their ids are those of the list. A name that an earlier event has gets "#2", "#3" and so on.
std::vector<profile::Event> describe_events(const EventList& events);

// By perf's own rules.
class SampleWeights {
 public:
  // A sample weighs its period. One that carries the values of counters, as that of a group's leader does, is instead a
  // sample of each counter that has moved, and weighs the difference. Samples of one counter must come in order.
  std::vector<Weight> weigh(const ParsedRecord& sample, size_t source, const EventList& events);

 private:
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> last_values_;  // by id, and by thread if each has its own counter
};

}  // namespace unspool::sources::perf_data
