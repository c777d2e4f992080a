// What keeps shares true when samples come faster than they are taken, or not at all.

#include <gmock/gmock.h>

#include <array>

#include "collect/event_queue.h"
#include "collect/unsampled_time.h"
#include "harness/files.h"
#include "sources/perf/command_cgroup.h"
#include "sources/perf/perf_attributes.h"
#include "sources/perf/sample_relay.h"
#include "support/clock.h"
#include "unwind/arch/architectures.h"

namespace unspool::collect {
namespace {

using namespace sources;

// Two threads take turns, and the samples of one count three periods each.
TEST(Thinning, KeepsTheTotalAndTheSharesOfAQueueThatFills) {
  EventQueue queue(10'000 * sizeof(Event));
  std::vector<Event> events;
  for (uint32_t index = 0; index < 50'000; ++index) {
    events.push_back({index, 1, index % 2});
    events.back().what.emplace<Sampled>().count = index % 2 == 0 ? 1 : 3;
  }
  queue.push(events, 50'000);
  const EventQueue::Batch batch = queue.take();
  std::array<double, 2> counts = {};
  for (const Event& event : batch.events)
    counts.at(event.tid) += static_cast<double>(std::get<Sampled>(event.what).count);
  EXPECT_LT(batch.events.size(), 10'000);
  EXPECT_NEAR(counts[0] + counts[1], 100'000, 1000);
  EXPECT_NEAR(counts[0], 25'000, 5000);
}

// The ring holds 64 samples, and nothing reads it but the relay.
TEST(SampleRelay, KeepsTheSamplesOfAReaderThatStalls) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  const int cpu = sched_getcpu();
  perf_event_attr ticks = choose_perf_attributes({Scope::Kind::machine}, {.frequency_hz = 250}, true).ticks;
  ticks.disabled = 0;
  const std::unique_ptr<PerfRing> ring = PerfRing::create(cpu, 4 << 20, 1 << 18);
  if (!ring) GTEST_SKIP() << "perf events are refused";
  SampleRelay relay(*ring, RecordLayout::of(ticks, HostArch::elf_machine), 1 << 20);
  cpu_set_t one = {};
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  Descriptor event = open_perf_event(ticks, 0, cpu);
  ASSERT_TRUE(event && ring->attach(event));
  for (const uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + second; now_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (const uint64_t next = now_ns() + millisecond; now_ns() < next;) {
    }
  }
  EXPECT_EQ(read_counts(event).lost, 0);
  event.close();
  relay.stop();
  sched_setaffinity(0, sizeof allowed, &allowed);

  uint64_t periods = 0;
  relay.drain([&](ParsedRecord record) {
    const Sampled* sample = std::get_if<Sampled>(&record.event.what);
    if (sample == nullptr) return;
    periods += sample->count;
    EXPECT_EQ(record.event.tid, gettid());
    EXPECT_EQ(sample->user.stack.address, sample->user.registers[HostArch::sp]);
  });
  EXPECT_EQ(relay.lost(), 0);
  EXPECT_GT(periods, 180);
}

TEST(UnsampledTime, IsPlacedWhereTheReadingsShowIt) {
  UnsampledTime unsampled(0, millisecond);
  for (int count = 0; count < 1000; ++count) unsampled.add_sample(1);
  unsampled.add_reading(second, second);
  unsampled.add_reading(2 * second, second + 500 * millisecond);
  uint64_t periods = 0;
  for (const UnsampledTime::Slice& slice : unsampled.finish(3 * second, second + 500 * millisecond)) {
    EXPECT_EQ(slice.time_ns / second, 1);
    periods += slice.periods;
  }
  EXPECT_EQ(periods, 500);
}

TEST(UnsampledTime, IsNotMadeOfTheErrorOfSampling) {
  UnsampledTime unsampled(0, millisecond);
  for (int count = 0; count < 1000; ++count) unsampled.add_sample(1);
  EXPECT_THAT(unsampled.finish(second, 1008 * millisecond), testing::IsEmpty());
}

TEST(CommandCgroup, IsNotUsedWhereItWouldHideALimit) {
  const test::TempFolder folder;
  folder.write("cpu.max", "max 100000\n");
  folder.write("memory.max", "max\n");
  folder.write("cgroup.subtree_control", "");
  EXPECT_FALSE(would_child_cgroup_differ(folder.path()));
  for (const auto& [file, text] : {std::pair("cpu.max", "50000 100000\n"), std::pair("memory.max", "1073741824\n"),
                                   std::pair("cgroup.subtree_control", "cpu memory\n")}) {
    const test::TempFolder limited;
    limited.write(file, text);
    EXPECT_TRUE(would_child_cgroup_differ(limited.path())) << file;
  }
}

}  // namespace
}  // namespace unspool::collect
