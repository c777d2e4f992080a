#include "collect/event_queue.h"

#include <gmock/gmock.h>

#include "collect/collector.h"
#include "profile/sample_merger.h"
#include "sources/made_up_events.h"
#include "sources/probes/probe_roles.h"

namespace unspool::collect {
namespace {

using namespace sources;

TEST(EventQueue, DropsAndCountsOnlySamplesWhenFull) {
  EventQueue queue(150'000);
  std::vector<Event> events =
      batch(sample_at(1, 1, 100'000), sample_at(2, 1, 100'000), sample_at(3), Event{4, 1, 1, Exited{}}, sample_at(5));
  std::get<Sampled>(events[2].what).count = 4;
  for (const size_t index : {1, 2, 4})
    std::get<Sampled>(events[index].what).leaves_cpu = true;  // these are not thinned
  queue.push(events, 10);
  EXPECT_TRUE(events.empty());
  const EventQueue::Batch full = queue.take();
  ASSERT_EQ(full.events.size(), 4);
  EXPECT_EQ(full.events[1].time_ns, 2);
  EXPECT_TRUE(std::holds_alternative<Exited>(full.events[2].what));
  EXPECT_EQ(std::get<Lost>(full.events[3].what).count, 5);
  EXPECT_EQ(full.complete_until, 10);
  EXPECT_FALSE(full.last);

  events = batch(sample_at(11, 1, 100'000));
  queue.push(events, 20);
  queue.close();
  const EventQueue::Batch last = queue.take();
  ASSERT_EQ(last.events.size(), 1);
  EXPECT_EQ(last.events[0].time_ns, 11);
  EXPECT_TRUE(last.last);
}

// A loop calls one function at times 10, 30 and 50, for 10 ns each. The first exit and the second entry go missing.
class LossInATrace : public testing::Test {
 protected:
  static Event hit(uint64_t time_ns, uint32_t roles) {
    Event event = sample_at(time_ns, 1, roles == role_entry ? 100'000 : 0);
    std::get<Sampled>(event.what).probe = {.roles = roles, .sp = 0x7000, .return_address = 0x400};
    return event;
  }

  void pass(std::vector<Event> events, uint64_t complete_until) {
    queue.push(events, complete_until);
    EventQueue::Batch taken = queue.take();
    for (Event& event : taken.events) {
      if (auto* sample = std::get_if<Sampled>(&event.what)) sample->user.stack = {};  // it had a size, but no bytes
    }
    std::ranges::sort(taken.events, {}, &Event::time_ns);
    collector.add(taken.events);
  }

  void expect_only_the_last_call_timed() {
    pass(batch(hit(40, role_exit)), 45);
    pass(batch(hit(50, role_entry)), 55);
    pass(batch(hit(60, role_exit)), 65);
    collector.finish(70);
    std::vector<profile::TracedFunction> totals(1);
    collector.calls()->add_totals_to(totals);
    EXPECT_EQ(totals[0].returned, 1);
    EXPECT_EQ(totals[0].longest_ns, 10);
    EXPECT_EQ(collector.calls()->untimed_count(), 1);
  }

  profile::SampleMerger sink;
  Collector collector{{.trace = profile::Trace()}, sink, {}};
  EventQueue queue{100'000};
};

TEST_F(LossInATrace, ByTheQueueMakesNoSlowCall) {
  pass(batch(hit(10, role_entry), hit(20, role_exit), hit(30, role_entry)), 35);
  expect_only_the_last_call_timed();
}

TEST_F(LossInATrace, ByTheKernelMakesNoSlowCall) {
  pass(batch(hit(10, role_entry), Event{.what = Lost{2}}), 35);
  expect_only_the_last_call_timed();
}

}  // namespace
}  // namespace unspool::collect
