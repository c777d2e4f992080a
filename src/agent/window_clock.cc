#include "agent/window_clock.h"

#include <algorithm>
#include <cstdlib>

namespace unspool::agent {
namespace {

struct Gap {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
};

// The kernel goes on sampling during a stall, until its buffers are full. If they were, the samples that it kept cover
// their share of the time. A long silence may be a pause of the whole machine, which looks just like idle time.
Gap find_gap(Gap stall, std::span<const sources::Event> events) {
  std::vector<uint64_t> times = {stall.from_ns, stall.to_ns};
  double kept = 0;
  double lost = 0;
  for (const sources::Event& event : events) {
    if (const auto* loss = std::get_if<sources::Lost>(&event.what)) lost += static_cast<double>(loss->count);
    if (!std::holds_alternative<sources::Sampled>(event.what)) continue;
    ++kept;
    times.push_back(std::clamp(event.time_ns, stall.from_ns, stall.to_ns));
  }
  if (lost > 0) {
    const double covered_ns = static_cast<double>(stall.to_ns - stall.from_ns) * kept / (kept + lost);
    return {stall.from_ns + static_cast<uint64_t>(covered_ns), stall.to_ns};
  }
  std::ranges::sort(times);
  Gap longest;
  for (size_t i = 1; i < times.size(); ++i) {
    if (times[i] - times[i - 1] > std::max(stall_ns, longest.to_ns - longest.from_ns))
      longest = {times[i - 1] + 1, times[i]};
  }
  return longest;
}

}  // namespace

// A preemption between the two clocks would look like a step.
WindowClock::Reading WindowClock::Reading::now() {
  while (true) {
    const Reading reading = {now_ns(), now_ns(CLOCK_REALTIME)};
    if (now_ns() - reading.time_ns < millisecond) return reading;
  }
}

WindowClock::WindowClock(uint64_t length_ns, Reading start)
    : length_ns_(length_ns),
      offset_ns_(start.unix_ns - start.time_ns),
      start_ns_(start.time_ns),
      reached_ns_(start.time_ns) {}

void WindowClock::watch_until(Reading now, std::span<const sources::Event> events) {
  if (now.time_ns - reached_ns_ > stall_ns) {
    const Gap gap = find_gap({reached_ns_, now.time_ns}, events);
    advance(gap.from_ns, true);
    advance(gap.to_ns, false);
  }
  advance(now.time_ns, true);
  follow_wall_clock(now);
}

void WindowClock::skip_until(Reading now) {
  advance(now.time_ns, false);
  follow_wall_clock(now);
}

void WindowClock::advance(uint64_t time_ns, bool is_watched) {
  if (time_ns <= reached_ns_) return;
  if (is_watched != is_watched_) cut();
  is_watched_ = is_watched;
  reached_ns_ = time_ns;
  while (next_end_ns() <= time_ns) cut_at(is_watched ? next_end_ns() : time_ns);
}

// Both clocks are slewed alike, so they part only at a step, or while the machine is suspended.
void WindowClock::follow_wall_clock(Reading now) {
  constexpr auto least_step_ns = static_cast<int64_t>(10 * millisecond);
  const uint64_t offset_ns = now.unix_ns - now.time_ns;
  if (std::abs(static_cast<int64_t>(offset_ns - offset_ns_)) < least_step_ns) return;
  cut();
  offset_ns_ = offset_ns;
}

void WindowClock::cut_at(uint64_t end_ns) {
  if (end_ns == start_ns_) return;
  const uint64_t duration_ms = is_watched_ ? std::max<uint64_t>((end_ns - start_ns_) / millisecond, 1) : 0;
  ended_.push_back(
      {end_ns, static_cast<uint32_t>((start_ns_ + offset_ns_) / second), static_cast<uint32_t>(duration_ms)});
  start_ns_ = end_ns;
}

}  // namespace unspool::agent
