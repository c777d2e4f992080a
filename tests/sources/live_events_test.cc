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

TEST(LiveEvents, ComeInOrderOfTimeOnceTheyAreComplete) {
  LiveEvents events({});
  const auto at = [](uint64_t seconds) { return sample_at(seconds * second, dead_pid); };
  EXPECT_THAT(seconds_of<Sampled>(events.add(batch(at(6), at(7), at(2), at(1)), 3 * second)), ElementsAre(1, 2));
  EXPECT_THAT(seconds_of<Sampled>(events.add(batch(at(5), at(4)), 6 * second)), ElementsAre(4, 5, 6));
  EXPECT_THAT(seconds_of<Sampled>(events.finish()), ElementsAre(7));
}

TEST(LiveEvents, DescribeAnUnknownProcessOnceAndAgainAfterAGap) {
  LiveEvents events({});
  const auto own = static_cast<uint32_t>(getpid());
  const std::span<const Event> first = events.add(batch(sample_at(second, own)), second);
  EXPECT_TRUE(std::holds_alternative<Remapped>(first[0].what));
  EXPECT_TRUE(std::ranges::any_of(first, [](const Event& event) {
    const auto* mapped = std::get_if<Mapped>(&event.what);
    return mapped != nullptr && mapped->module != nullptr && mapped->module->path.ends_with("/sources_test");
  }));
  EXPECT_THAT(seconds_of<Mapped>(events.add(batch(sample_at(2 * second, own)), 2 * second)), IsEmpty());
  EXPECT_THAT(seconds_of<Remapped>(events.add(batch(Event{.time_ns = 3 * second, .what = Unwatched{}}, sample_at(3 * second, own)), 3 * second)), testing::SizeIs(1));
}

TEST(LiveEvents, EndTheThreadsOfAProcessWhoseExitWasMissed) {
  LiveEvents events({});
  events.add(batch(sample_at(second, dead_pid), sample_at(second, getpid())), second);
  std::vector<uint32_t> ended;
  for (uint64_t time_ns = 2 * second; time_ns < 60 * second; time_ns += second) {
    for (const Event& event : events.add({}, time_ns)) {
      if (std::holds_alternative<Exited>(event.what)) ended.push_back(event.tid);
    }
  }
  EXPECT_THAT(ended, ElementsAre(dead_pid));
}

}  // namespace
}  // namespace unspool::sources
