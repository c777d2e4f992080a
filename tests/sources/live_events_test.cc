#include "sources/live/live_events.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "sources/made_up_events.h"
#include "support/clock.h"

namespace unspool::sources {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint32_t dead_pid = 1 << 23;  // beyond the kernel's limit

template <class What>
std::vector<uint64_t> seconds_of(std::span<const Event> events) {
  std::vector<uint64_t> times;
  for (const Event& event : events) {
    if (std::holds_alternative<What>(event.what)) times.push_back(event.time_ns / second);
  }
  return times;
}

uint32_t own_pid() { return getpid(); }

bool maps_own_program(std::span<const Event> events) {
  return std::ranges::any_of(events, [](const Event& event) {
    const auto* mapped = std::get_if<Mapped>(&event.what);
    return mapped != nullptr && mapped->module != nullptr && mapped->module->path.ends_with("/sources_test");
  });
}

TEST(LiveEvents, ComeInOrderOfTimeOnceTheyAreComplete) {
  LiveEvents events({});
  const auto at = [](uint64_t seconds) { return sample_at(seconds * second, dead_pid); };
  EXPECT_THAT(seconds_of<Sampled>(events.add(batch(at(6), at(7), at(2), at(1)), 3 * second)), ElementsAre(1, 2));
  EXPECT_THAT(seconds_of<Sampled>(events.add(batch(at(5), at(4)), 6 * second)), ElementsAre(4, 5, 6));
  EXPECT_THAT(seconds_of<Sampled>(events.finish()), ElementsAre(7));
}

TEST(LiveEvents, DescribeAnUnknownProcessOnceAndAgainAfterAGap) {
  LiveEvents events({});
  const uint32_t own = own_pid();
  const std::span<const Event> first = events.add(batch(sample_at(second, own)), second);
  EXPECT_TRUE(std::holds_alternative<Remapped>(first[0].what));
  EXPECT_TRUE(maps_own_program(first));
  EXPECT_THAT(seconds_of<Mapped>(events.add(batch(sample_at(2 * second, own)), 2 * second)), IsEmpty());
  EXPECT_THAT(seconds_of<Remapped>(events.add(
                  batch(Event{.time_ns = 3 * second, .what = CoverageGap{}}, sample_at(3 * second, own)), 3 * second)),
              testing::SizeIs(1));
}

// The threads that are ended in the minute after these events.
std::vector<uint32_t> threads_ended_after(std::vector<Event> first) {
  LiveEvents events({});
  events.add(std::move(first), second);
  std::vector<uint32_t> ended;
  for (uint64_t time_ns = 2 * second; time_ns < 60 * second; time_ns += second) {
    for (const Event& event : events.add({}, time_ns)) {
      if (std::holds_alternative<Exited>(event.what)) ended.push_back(event.tid);
    }
  }
  return ended;
}

TEST(LiveEvents, EndTheThreadsOfAProcessWhoseExitWasMissed) {
  EXPECT_THAT(threads_ended_after(batch(sample_at(second, dead_pid), sample_at(second, own_pid()))),
              ElementsAre(dead_pid));
}

TEST(LiveEvents, EndAThreadWhoseExitWasMissedWhileItsProcessLivesOn) {
  EXPECT_THAT(threads_ended_after(batch(Event{second, own_pid(), dead_pid, Forked{own_pid(), own_pid()}})),
              ElementsAre(dead_pid));
}

TEST(LiveEvents, EndAProcessOfWhichOnlyAMappingWasSeen) {
  EXPECT_THAT(threads_ended_after(batch(mapping_at(second, dead_pid, 0x1000, 0x2000))), ElementsAre(dead_pid));
}

TEST(LiveEvents, DescribeAProcessThatFirstShowsByANewName) {
  LiveEvents events({});
  EXPECT_TRUE(maps_own_program(
      events.add(batch(Event{1, own_pid(), own_pid(), Renamed{"worker"}}, sample_at(2, own_pid())), second)));
}

TEST(LiveEvents, DescribeAProcessThatOutlivesAllItsKnownThreads) {
  LiveEvents events({});
  const uint32_t pid = own_pid();
  EXPECT_FALSE(maps_own_program(events.add(
      batch(Event{1, pid, pid, Renamed{"app", true}}, sample_at(2, pid), Event{3, pid, pid, Exited{}}), second)));
  EXPECT_TRUE(maps_own_program(events.add(batch(Event{7 * second, pid, dead_pid, Sampled{}}), 7 * second)));
}

TEST(LiveEvents, HideTheSamplerOfATraceWhoeverReportsItsMapping) {
  for (const bool is_trace : {false, true}) {
    LiveEvents events({}, {}, is_trace);
    const Mapped sampler = {{.executable = true, .path = "/nowhere/libunspool-sampler.so"}};
    EXPECT_EQ(std::get<Mapped>(events.add(batch(Event{0, dead_pid, dead_pid, sampler}), second)[0].what).is_hidden,
              is_trace);
  }
}

}  // namespace
}  // namespace unspool::sources
