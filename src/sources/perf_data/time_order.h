#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "sources/event.h"

namespace unspool::sources::perf_data {

// Puts events in the order of their times. perf empties one CPU's buffer after another, and marks the end of each
// round. A round overlaps its neighbours in time, and no others. Where there are no marks, or rounds are huge, a limit
// on memory decides how long an event waits.
class TimeOrder {
 public:
  void add(Event&& event);
  void end_round();
  void end_input() { due_until_ = UINT64_MAX; }

  // The earliest event, if it is due. Equal times keep their order.
  std::optional<Event> take();

  // Mappings and thread events that came after later samples had been taken.
  uint64_t late_count() const { return late_count_; }

 private:
  std::multimap<uint64_t, Event> held_;  // by time
  uint64_t held_bytes_ = 0;
  uint64_t latest_ = 0;
  uint64_t latest_of_last_round_ = 0;
  uint64_t due_until_ = 0;
  uint64_t last_sample_taken_ = 0;
  uint64_t late_count_ = 0;
};

}  // namespace unspool::sources::perf_data
