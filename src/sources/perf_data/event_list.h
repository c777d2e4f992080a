#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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

}  // namespace unspool::sources::perf_data
