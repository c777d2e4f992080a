#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "sources/event.h"
#include "support/clock.h"

namespace unspool::collect {

// One thread's time blocked and its time runnable, counted in sampling periods like its time on a CPU. What is left of
// a period carries over to the next wait, so many short waits add up, and most of them need no unwinding.
class OffCpuClock {
 public:
  struct Part {
    uint64_t start_ns = 0;
    uint64_t periods = 0;
  };

  struct Wait {
    sources::Event sample;
    Part blocked;
    Part runnable;
  };

  // The sample taken as the thread left its CPU. The switch that follows says why.
  void leave(sources::Event sample) {
    sample_ = std::move(sample);
    state_ = sources::Switched::in;
  }

  void set_state(sources::Switched state) { state_ = sample_ ? state : sources::Switched::in; }

  // The sample of the blocking that is under way, or null.
  const sources::Event* wait() const { return state_ == sources::Switched::blocked && sample_ ? &*sample_ : nullptr; }

  // Ends the wait, if one has begun by then, and gives it unless it has no periods. No part of it lies before
  // `start_ns`. Without `lengths`, the thread has been in one state throughout.
  std::optional<Wait> resume(uint64_t time_ns, std::optional<sources::Waited> lengths, uint64_t start_ns,
                             uint64_t period_ns) {
    if (!sample_ || time_ns < sample_->time_ns) return std::nullopt;
    Wait wait = {std::move(*sample_)};
    sample_.reset();
    if (state_ == sources::Switched::in || time_ns < start_ns) return std::nullopt;
    const uint64_t whole_ns = time_ns - wait.sample.time_ns;
    const auto [blocked_ns, runnable_ns] = lengths.value_or(
        state_ == sources::Switched::blocked ? sources::Waited{whole_ns, 0} : sources::Waited{0, whole_ns});
    const auto count = [&](uint64_t& carried_ns, uint64_t length_ns, uint64_t end_ns) {
      length_ns = std::min(weigh(std::get<sources::Sampled>(wait.sample.what), length_ns), time_ns - start_ns);
      if (length_ns == 0) return Part();
      carried_ns += length_ns;
      const uint64_t periods = std::min((carried_ns + period_ns / 2) / period_ns, (time_ns - start_ns) / period_ns);
      // This may go below zero by up to half a period, which the sum above takes back.
      carried_ns -= periods * period_ns;
      return Part{end_ns - std::min(length_ns, end_ns - start_ns), periods};
    };
    wait.runnable = count(runnable_ns_, runnable_ns, time_ns);
    wait.blocked = count(blocked_ns_, blocked_ns, time_ns - std::min(runnable_ns, time_ns - start_ns));
    return wait.blocked.periods + wait.runnable.periods > 0 ? std::optional(std::move(wait)) : std::nullopt;
  }

 private:
  // A huge stack that often leaves its CPU is copied whole only once in `count` times, at random. A short wait with
  // such a copy stands for the others too. A long one always counts as itself, even with only the top of its stack.
  static uint64_t weigh(const sources::Sampled& sample, uint64_t length_ns) {
    if (length_ns * sample.count > 100 * millisecond) return length_ns;
    return sample.is_top_only ? 0 : length_ns * sample.count;
  }

  std::optional<sources::Event> sample_;
  sources::Switched state_ = sources::Switched::in;
  uint64_t blocked_ns_ = 0;
  uint64_t runnable_ns_ = 0;
};

}  // namespace unspool::collect
