#include "capture/perf/sample_bell.h"

#include <gtest/gtest.h>
#include <poll.h>

#include "capture/perf/perf_ring.h"
#include "support/clock.h"

namespace unspool::capture {
namespace {

bool rings_during_work(const SampleBell& bell) {
  bell.clear();
  pollfd watched = {bell.descriptor(), POLLIN, 0};
  for (const uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 50 * millisecond;
       now_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (const uint64_t pause = now_ns() + millisecond; now_ns() < pause;) {  // in user mode, where ticks count
    }
  }
  return poll(&watched, 1, 0) == 1;
}

TEST(SampleBell, RingsOnlyWhileItIsOn) {
  perf_event_attr ticks = dummy_event_attributes();
  ticks.config = PERF_COUNT_SW_CPU_CLOCK;
  ticks.sample_period = millisecond;
  const Descriptor event = open_perf_event(ticks, 0, -1);
  if (!event) GTEST_SKIP() << "perf events are refused";
  SampleBell bell;
  EXPECT_FALSE(rings_during_work(bell));
  bell.turn(true, {&event, 1});
  EXPECT_TRUE(rings_during_work(bell));
  bell.turn(false, {&event, 1});
  EXPECT_FALSE(rings_during_work(bell));
}

}  // namespace
}  // namespace unspool::capture
