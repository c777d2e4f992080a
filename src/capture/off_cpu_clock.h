#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "capture/event.h"

namespace unspool::capture {

// One thread's blocked time, counted in sampling periods like its time on a CPU. What is left of a period carries over
// to the next wait, so many short waits add up, and most of them need no unwinding.
class OffCpuClock {
 public:
  // The sample taken as the thread left its CPU. The switch that follows says whether it blocked.
  void leave(Event sample) {
    sample_ = std::move(sample);
    blocked_ = false;
  }

  void block() { blocked_ = sample_.has_value(); }

  // Ends the wait, if there is one. Gives its sample, with the periods as its count, unless there are none.
  std::optional<Event> resume(uint64_t time_ns, uint64_t period_ns) {
    std::optional<Event> sample = std::exchange(sample_, std::nullopt);
    if (!std::exchange(blocked_, false) || time_ns < sample->time_ns) return std::nullopt;
    carried_ns_ += time_ns - sample->time_ns;
    const uint64_t periods = (carried_ns_ + period_ns / 2) / period_ns;
    carried_ns_ -= periods * period_ns;  // may go below zero by up to half a period, which the sum above takes back
    if (periods == 0) return std::nullopt;
    std::get<Sampled>(sample->what).count = periods;
    return sample;
  }

 private:
  std::optional<Event> sample_;
  uint64_t carried_ns_ = 0;
  bool blocked_ = false;
};

}  // namespace unspool::capture
