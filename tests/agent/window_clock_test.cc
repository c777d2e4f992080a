#include "agent/window_clock.h"

#include <gmock/gmock.h>

#include <random>

namespace unspool::agent {
namespace {

// Windows of 10 s. The agent starts at 50 s on the monotonic clock, when the wall clock shows 1003.7 s.
class Clocks : public testing::Test {
 protected:
  using Times = std::vector<std::pair<uint32_t, uint32_t>>;  // each window's time and duration

  void run(uint64_t ms) {
    for (; ms > 0; ms -= 100) stall(100);
  }

  void stall(uint64_t ms, const std::vector<uint64_t>& samples_at_ms = {}, uint64_t lost = 0) {
    std::vector<sources::Event> events(samples_at_ms.size());
    for (size_t i = 0; i < events.size(); ++i)
      events[i] = {.time_ns = now_.time_ns + samples_at_ms[i] * millisecond, .what = sources::Sampled()};
    events.emplace_back().what = sources::Lost{lost};
    pass(ms);
    clock_.watch_until(now_, events);
  }

  void pass(uint64_t ms) { now_ = {now_.time_ns + ms * millisecond, now_.unix_ns + ms * millisecond}; }

  Times finish() {
    clock_.cut();
    Times times;
    for (const WindowClock::Window& window : clock_.take_ended()) times.emplace_back(window.time, window.duration_ms);
    return times;
  }

  WindowClock::Reading now_ = {50 * second, 1'003'700 * millisecond};
  WindowClock clock_{10 * second, now_};
};

TEST_F(Clocks, WindowsLieOnTheWallClockAndTheOuterOnesArePartial) {
  EXPECT_EQ(clock_.next_end_ns(), 56'300 * millisecond);
  run(19'000);
  EXPECT_EQ(finish(), (Times{{1003, 6300}, {1010, 10'000}, {1020, 2700}}));
}

TEST_F(Clocks, AStepForwardOrASuspendLeavesAGap) {
  run(1900);
  now_.unix_ns += 3601 * second;
  run(5100);
  EXPECT_EQ(finish(), (Times{{1003, 2000}, {4606, 3300}, {4610, 1700}}));
}

TEST_F(Clocks, AStepBackRepeatsTheTime) {
  run(7900);
  now_.unix_ns -= 5 * second;
  run(4100);
  EXPECT_EQ(finish(), (Times{{1003, 6300}, {1010, 1700}, {1006, 3300}, {1010, 700}}));
}

TEST_F(Clocks, ASilentStallIsNotWatched) {
  run(1000);
  stall(60'000, {300});
  run(6000);
  EXPECT_EQ(finish(), (Times{{1003, 1300}, {1005, 0}, {1064, 5300}, {1070, 700}}));
}

TEST_F(Clocks, AStallIsWatchedForAsLongAsTheKernelKeptItsSamples) {
  stall(7000, {1000, 2500, 4000, 5500});
  stall(8000, {500, 1000}, 6);
  run(1000);
  EXPECT_EQ(finish(), (Times{{1003, 6300}, {1010, 2700}, {1012, 0}, {1018, 1000}}));
}

TEST_F(Clocks, AnOutageIsNotWatched) {
  run(1000);
  pass(2000);
  clock_.skip_until(now_);
  run(1000);
  EXPECT_EQ(finish(), (Times{{1003, 1000}, {1004, 0}, {1006, 1000}}));
}

TEST_F(Clocks, DurationsAddUpToTheTimeWatchedAndStayInTheirWindows) {
  std::mt19937 random(1);
  uint64_t watched_ms = 0;
  for (int i = 0; i < 5000; ++i) {
    const uint64_t ms = 1 + random() % 900;
    if (random() % 50 == 0) now_.unix_ns += random() % 30'000 * millisecond - 15 * second;
    if (random() % 20 == 0) {
      pass(10 * ms);
      clock_.skip_until(now_);
    } else {
      stall(ms);
      watched_ms += ms;
    }
  }
  for (const auto& [time, duration_ms] : finish()) {
    EXPECT_LE(time % 10 * 1000 + duration_ms, 10'000);
    watched_ms -= duration_ms;
  }
  EXPECT_EQ(watched_ms, 0);
}

}  // namespace
}  // namespace unspool::agent
