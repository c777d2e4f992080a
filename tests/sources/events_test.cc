// The way of events from an engine to the profile.

#include <gmock/gmock.h>

#include "collect/collector.h"
#include "collect/event_queue.h"
#include "sources/live/live_host.h"
#include "sources/probes/probe_roles.h"

namespace unspool::sources {
namespace {

template <class... Events>
std::vector<Event> batch(Events... events) {
  std::vector<Event> all;
  (all.push_back(std::move(events)), ...);
  return all;
}

Event sample_at(uint64_t time_ns, uint32_t pid = 1, uint64_t stack_size = 0) {
  Event event = {time_ns, pid, pid};
  event.what.emplace<Sampled>().user.stack.size = stack_size;
  return event;
}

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

TEST(Collector, ReplaysEventsInTheOrderOfTheirTimes) {
  constexpr uint64_t second = 1'000'000'000;
  profile::Builder builder;
  LiveHost host;
  Collector collector(builder, host, {0, millisecond});
  collector.add(batch(sample_at(6 * second), sample_at(7 * second, 2), sample_at(2 * second),
                      Event{second, 1, 1, Renamed{"first"}}),
                3 * second);
  EXPECT_EQ(collector.tally().samples, 1);
  collector.add(batch(Event{5 * second, 1, 1, Renamed{"second"}}, sample_at(5 * second),
                      Event{4 * second, 2, 2, Forked{1, 1}}, Event{0, 0, 0, Lost{3}}),
                5 * second);
  collector.finish(0);

  std::vector<std::string> seen;
  for (const profile::Sample& sample : builder.profile().samples) {
    seen.push_back(std::to_string(sample.time_ns / second) + " " + builder.profile().threads[sample.thread].name);
  }
  EXPECT_THAT(seen, testing::ElementsAre("2 first", "5 second", "6 second", "7 first"));
  EXPECT_EQ(collector.tally().lost, 3);
}

// A loop calls one function at times 10, 30 and 50, for 10 ns each. The first exit and the second entry go missing.
class LossInATrace : public testing::Test {
 protected:
  LossInATrace() { builder.profile().run.trace.emplace(); }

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
    collector.add(std::move(taken.events), taken.complete_until);
  }

  void expect_only_the_last_call_timed() {
    pass(batch(hit(40, role_exit)), 45);
    pass(batch(hit(50, role_entry)), 55);
    pass(batch(hit(60, role_exit)), 65);
    collector.finish(70);
    std::vector<profile::TracedFunction> totals(1);
    collector.calls().add_totals_to(totals);
    EXPECT_EQ(totals[0].returned, 1);
    EXPECT_EQ(totals[0].longest_ns, 10);
    EXPECT_EQ(collector.calls().untimed_count(), 1);
  }

  profile::Builder builder;
  LiveHost host;
  Collector collector{builder, host, {0, millisecond}};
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
}  // namespace unspool::sources
