#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "sources/event.h"
#include "support/clock.h"

namespace unspool::agent {

// An agent that has not drained for this long was stopped, starved or suspended.
constexpr uint64_t stall_ns = 2 * second;

// Cuts time into windows: at multiples of their length on the wall clock, where that clock steps, and where watching
// stops or starts. So a window is watched either wholly or not at all. Times are by now_ns() unless they say otherwise.
class WindowClock {
 public:
  struct Reading {
    uint64_t time_ns = 0;
    uint64_t unix_ns = 0;

    static Reading now();
  };

  struct Window {
    uint64_t end_ns = 0;
    uint32_t time = 0;         // of its start, in Unix seconds
    uint32_t duration_ms = 0;  // 0 if it was not watched

    bool operator==(const Window&) const = default;
  };

  WindowClock(uint64_t length_ns, Reading start);

  // Goes on to a drain that gave these events. All the time since the last call was watched, unless it was a stall.
  void watch_until(Reading now, std::span<const sources::Event> events);

  // Goes on over time in which nothing was sampled.
  void skip_until(Reading now);

  // Ends the open window at the time that has been reached.
  void cut() { cut_at(reached_ns_); }

  uint64_t reached_ns() const { return reached_ns_; }
  uint64_t next_end_ns() const { return start_ns_ + length_ns_ - (start_ns_ + offset_ns_) % length_ns_; }
  std::vector<Window> take_ended() { return std::exchange(ended_, {}); }

 private:
  void advance(uint64_t time_ns, bool is_watched);
  void follow_wall_clock(Reading now);
  void cut_at(uint64_t end_ns);

  const uint64_t length_ns_;
  uint64_t offset_ns_;  // by which the wall clock is ahead, modulo 2^64
  uint64_t start_ns_;   // of the open window
  uint64_t reached_ns_;
  bool is_watched_ = true;
  std::vector<Window> ended_;
};

}  // namespace unspool::agent
