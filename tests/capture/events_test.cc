// The way of events from an engine to the profile.

#include <gmock/gmock.h>

#include "capture/collector.h"
#include "capture/event_queue.h"
#include "capture/live_host.h"

namespace unspool::capture {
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
  queue.push(events, 10);
  EXPECT_TRUE(events.empty());
  const EventQueue::Batch full = queue.take();
  ASSERT_EQ(full.events.size(), 4);
  EXPECT_EQ(full.events[1].time_ns, 2);
  EXPECT_TRUE(std::holds_alternative<Exited>(full.events[2].what));
  EXPECT_EQ(std::get<Lost>(full.events[3].what).count, 2);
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

}  // namespace
}  // namespace unspool::capture
