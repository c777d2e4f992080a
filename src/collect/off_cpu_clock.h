#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "sources/event.h"
#include "support/clock.h"

namespace unspool::collect {

// One thread's blocked time, counted in sampling periods like its time on a CPU. What is left of a period carries over
// to the next wait, so many short waits add up, and most of them need no unwinding.
class OffCpuClock {
 public:
  // The sample taken as the thread left its CPU. The switch that follows says whether it blocked.
  void leave(sources::Event sample) {
    sample_ = std::move(sample);
    blocked_ = false;
  }

  void block() { blocked_ = sample_.has_value(); }

  // The sample of the wait that is under way, or null.
  const sources::Event* wait() const { return blocked_ && sample_ ? &*sample_ : nullptr; }

  // Ends the wait, if there is one. Gives its sample, with the periods as its count, unless there are none. No part of
  // it lies before `start_ns`.
  std::optional<sources::Event> resume(uint64_t time_ns, uint64_t start_ns, uint64_t period_ns) {
    std::optional<sources::Event> event = std::exchange(sample_, std::nullopt);
    if (!std::exchange(blocked_, false) || !event || time_ns < std::max(event->time_ns, start_ns)) return std::nullopt;
    auto& sample = std::get<sources::Sampled>(event->what);
    const uint64_t length_ns = std::min(weigh(sample, time_ns - event->time_ns), time_ns - start_ns);
    if (length_ns == 0) return std::nullopt;
    event->time_ns = time_ns - length_ns;
    carried_ns_ += length_ns;
    sample.count = std::min((carried_ns_ + period_ns / 2) / period_ns, (time_ns - start_ns) / period_ns);
    // This may go below zero by up to half a period, which the sum above takes back.
    carried_ns_ -= sample.count * period_ns;
    return sample.count > 0 ? std::move(event) : std::nullopt;
  }

 private:
  // A huge stack that often leaves its CPU is copied whole only once in `count` times, at random. A short wait with
  // such a copy stands for the others too. A long one always counts as itself, even with only the top of its stack.
  static uint64_t weigh(const sources::Sampled& sample, uint64_t length_ns) {
    if (length_ns * sample.count > 100 * millisecond) return length_ns;
    return sample.is_top_only ? 0 : length_ns * sample.count;
  }

  std::optional<sources::Event> sample_;
  uint64_t carried_ns_ = 0;
  bool blocked_ = false;
};

}  // namespace unspool::collect
