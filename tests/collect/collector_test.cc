// The collector alone, on made-up events.

#include "collect/collector.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sources/made_up_events.h"
#include "sources/probes/probe_roles.h"
#include "support/clock.h"

namespace unspool::collect {
namespace {

using namespace sources;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t start_ns = second;

// Writes each sample as "MILLISECOND THREAD MODULE+OFFSET;… EVENT COUNT WEIGHT KEY=VALUE…".
class TextSink final : public profile::Sink {
 public:
  void flush(profile::Profile& profile) override {
    for (const profile::Sample& sample : profile.samples) {
      std::string stack;
      for (profile::StackId id = sample.stack; id != profile::no_id; id = profile.stacks.at(id).callers) {
        const profile::Frame& frame = profile.frames.at(profile.stacks[id].frame);
        stack.insert(0, fmt::format("{}+{:x};", profile.modules.at(frame.module).path, frame.offset));
      }
      std::string& line = lines.emplace_back(
          fmt::format("{} {} {} {} {} {}", sample.time_ns / millisecond, profile.threads.at(sample.thread).name, stack,
                      profile.run.events.at(sample.event).name, sample.count, sample.weight));
      for (const profile::Label& label : profile.labels_of(sample))
        line += fmt::format(" {}={}", profile.label_keys.at(label.key).name, label.value);
    }
    profile.samples.clear();
    profile.labels.clear();
  }

  std::vector<std::string> lines;
};

Event at(uint64_t milliseconds, uint32_t pid, auto what) {
  return {start_ns + milliseconds * millisecond, pid, pid, std::move(what)};
}

// Innermost first.
Sampled walked(std::initializer_list<uint64_t> addresses) {
  Sampled sample = {.source = StackSource::walked};
  for (const uint64_t address : addresses) sample.listed.frames.push_back({address});
  return sample;
}

Sampled with(Sampled sample, auto Sampled::* field, auto value) {
  sample.*field = std::move(value);
  return sample;
}

Mapped file(const char* path, uint64_t start, bool is_hidden = false) {
  static uint32_t count = 0;
  return {{.start = start, .end = start + 0x1000, .executable = true},
          std::make_shared<target::Module>(target::Module{count++, path}),
          is_hidden};
}

class MadeUp : public testing::Test {
 protected:
  explicit MadeUp(profile::Run run = {.events = {profile::Event::cpu_time("cpu", 1000), profile::Event::off_cpu(1000)}})
      : collector_(std::move(run), sink_, {start_ns}) {
    collect(at(0, 1, Renamed{"app", true}), at(0, 1, file("app", 0x1000)));
  }

  template <class... Events>
  std::vector<std::string> collect(Events... events) {
    std::vector<Event> all = batch(std::move(events)...);
    collector_.add(all);
    collector_.flush();
    return std::exchange(sink_.lines, {});
  }

  TextSink sink_;
  Collector collector_;
};

TEST_F(MadeUp, ASampleHasTheMappingsAndTheNameOfItsTime) {
  EXPECT_THAT(collect(at(1, 1, walked({0x1010, 0x1020})), at(2, 1, file("lib", 0x1000)), at(2, 1, Renamed{"worker"}),
                      at(3, 1, with(walked({0x1010, 0x9000}), &Sampled::count, 4))),
              ElementsAre("1 app app+20;app+10; cpu 1 1000000", "3 worker [unknown]+9000;lib+10; cpu 4 4000000"));
}

TEST_F(MadeUp, AChildHasItsParentsMappingsUntilItRunsAProgram) {
  EXPECT_THAT(
      collect(at(1, 2, Forked{1, 1}), at(2, 2, walked({0x1010})), at(3, 2, Renamed{"new", true}),
              at(4, 2, walked({0x1010})), at(5, 1, walked({0x1010}))),
      ElementsAre("2 app app+10; cpu 1 1000000", "4 new [unknown]+1010; cpu 1 1000000", "5 app app+10; cpu 1 1000000"));
  collect(at(6, 2, file("/bin/new", 0x1000)));
  EXPECT_EQ(collector_.profile().threads.at(0).executable, "app");
  EXPECT_EQ(collector_.profile().threads.at(1).executable, "/bin/new");
}

TEST_F(MadeUp, WhatHasEndedIsForgottenWithItsFiles) {
  Mapped library = file("lib", 0x2000);
  const std::weak_ptr<target::Module> module = library.module;
  collect(at(1, 2, Forked{1, 1}), at(1, 2, std::move(library)), Event{start_ns, 2, 3, Forked{2, 2}},
          at(2, 2, Exited{}));
  EXPECT_FALSE(module.expired());
  collect(Event{start_ns, 2, 3, Exited{}});
  EXPECT_TRUE(module.expired());
  EXPECT_EQ(collector_.process_count(), 1);
}

TEST_F(MadeUp, AWaitIsASampleOfItsOwnEventThatWeighsItsTime) {
  const auto leave = [](uint64_t time) { return at(time, 1, with(walked({0x1010}), &Sampled::leaves_cpu, true)); };
  EXPECT_THAT(collect(leave(10), at(10, 1, Switched::blocked), at(35, 1, Switched::in), leave(40),
                      at(40, 1, Switched::preempted), at(50, 1, Switched::in), leave(60), at(60, 1, Switched::blocked)),
              ElementsAre("10 app app+10; off-cpu 25 25000000"));
  collector_.finish(start_ns + 100 * millisecond);
  EXPECT_THAT(collect(), ElementsAre("60 app app+10; off-cpu 40 40000000"));
  EXPECT_EQ(collector_.sampled_cpu_ns(), 0);
}

TEST_F(MadeUp, AWaitFromBeforeTheRecordingEndsWithTheThreadsNextSample) {
  Sampled blocked = with(walked({0x1010}), &Sampled::leaves_cpu, true);
  blocked.system_call = "read";
  EXPECT_THAT(
      collect(at(0, 1, std::move(blocked)), at(0, 1, Switched::blocked), at(20, 1, walked({0x1020}))),
      ElementsAre(testing::StartsWith("0 app app+10; off-cpu 20 20000000 syscall="), "20 app app+20; cpu 1 1000000"));
}

TEST_F(MadeUp, OneRecordCanBeASampleOfSeveralEvents) {
  EXPECT_THAT(collect(at(1, 1,
                         with(with(walked({0x1010}), &Sampled::weights, std::vector<Weight>{{1, 7}, {0, 9}}),
                              &Sampled::cgroup_id, 42))),
              ElementsAre("1 app app+10; off-cpu 1 7 cgroup_id=42", "1 app app+10; cpu 1 9 cgroup_id=42"));
}

TEST_F(MadeUp, HiddenCodeHasNoFrames) {
  EXPECT_THAT(collect(at(1, 1, file("sampler", 0x2000, true)), at(2, 1, walked({0x1010, 0x2010, 0x1020}))),
              ElementsAre("2 app app+20;app+10; cpu 1 1000000"));
}

TEST_F(MadeUp, UnsampledTimeHasAWeightAndNoCount) {
  collect(at(1, 1, with(walked({0x1010}), &Sampled::count, 2)));
  EXPECT_TRUE(collector_.add_unsampled(start_ns + 9 * millisecond, 9 * millisecond));
  EXPECT_THAT(collect(), ElementsAre("0 [unsampled] [unsampled]+0; cpu 0 7000000"));
}

TEST_F(MadeUp, SamplesGoOnAlikeAfterTheProfileIsCleared) {
  collect(mapping_at(0, 1, 0x5000, 0x6000), at(1, 1, walked({0x1030, 0x1040, 0x1050})));
  const std::vector<std::string> before = collect(at(2, 1, walked({0x5010, 0x1020})));
  collector_.clear_profile();
  EXPECT_THAT(collector_.profile().stacks, IsEmpty());
  EXPECT_EQ(collect(at(2, 1, walked({0x5010, 0x1020}))), before);
  EXPECT_EQ(collector_.profile().stacks.size(), 2);
  EXPECT_EQ(collector_.origins().size(), collector_.profile().modules.size());
}

class MadeUpTrace : public MadeUp {
 protected:
  MadeUpTrace() : MadeUp({.events = {profile::Event::calls("calls")}, .trace = profile::Trace()}) {}

  static Event hit(uint64_t time, uint32_t function, uint32_t roles, uint64_t sp) {
    return at(time, 1, with(walked({0x1000 + function}), &Sampled::probe, ProbeHit{function, roles, sp}));
  }
};

TEST_F(MadeUpTrace, ACallIsASampleWithLabelsOnceItHasEnded) {
  EXPECT_THAT(collect(hit(10, 0, role_entry, 0x900), hit(20, 1, role_entry, 0x800), at(21, 1, Switched::blocked),
                      at(24, 1, Switched::in)),
              IsEmpty());
  EXPECT_THAT(collect(hit(25, 1, role_exit, 0x800)),
              ElementsAre("20 app app+1; calls 1 1 traced=1 duration=5000000 off_cpu=3000000"));
  EXPECT_THAT(collect(at(30, 1, Exited{})), ElementsAre("10 app app+0; calls 1 1 traced=0"));
}

class MadeUpSlowCalls : public MadeUp {
 protected:
  MadeUpSlowCalls()
      : MadeUp({.events = {profile::Event::calls("calls"), profile::Event::cpu_time("cpu", 1000),
                           profile::Event::off_cpu(0)},
                .trace = profile::Trace{5 * millisecond}}) {}

  static Event hit(uint64_t time, uint32_t roles, uint64_t sp) {
    return at(time, 1, with(walked({0x1000}), &Sampled::probe, ProbeHit{0, roles, sp}));
  }

  static Event tick(uint64_t time) { return at(time, 1, walked({0x1000 + time})); }
};

TEST_F(MadeUpSlowCalls, OnlyASlowCallKeepsItsTicksAndWaitsAndEachGoesToTheInnermost) {
  EXPECT_THAT(collect(tick(1), hit(2, role_entry, 0x900), tick(3), hit(4, role_exit, 0x900), tick(5)), IsEmpty());
  EXPECT_THAT(collect(hit(6, role_entry, 0x900), tick(7), hit(8, role_entry, 0x800),
                      at(9, 1, with(walked({0x1009}), &Sampled::leaves_cpu, true)), at(9, 1, Switched::blocked),
                      at(16, 1, Switched::in), hit(17, role_exit, 0x800)),
              ElementsAre("9 app app+9; off-cpu 1 7000000 call=1",
                          "8 app app+0; calls 1 1 traced=0 duration=9000000 off_cpu=7000000 call=1"));
  EXPECT_THAT(
      collect(at(18, 1, Switched::preempted), at(20, 1, Switched::in), hit(21, role_exit, 0x900)),
      ElementsAre("7 app app+7; cpu 1 1000000 call=2",
                  "6 app app+0; calls 1 1 traced=0 duration=15000000 off_cpu=9000000 preempted=2000000 call=2"));
}

TEST_F(MadeUpSlowCalls, ATickHasTheMappingsOfItsTimeAndNoneIsKeptFromAHold) {
  EXPECT_THAT(collect(hit(1, role_entry, 0x900), tick(2), tick(4), at(5, 1, Held{start_ns + 3 * millisecond}),
                      at(6, 1, file("lib", 0x1000)), tick(7), hit(9, role_exit, 0x900)),
              ElementsAre("2 app app+2; cpu 1 1000000 call=1", "7 app lib+7; cpu 1 1000000 call=1",
                          testing::HasSubstr("duration=6000000")));
}

TEST(PendingSamples, ACallThatNeverReturnsLosesItsOldestAndOthersNothing) {
  PendingSamples pending([](Event& event) { return profile::Sample{event.time_ns}; }, 100);
  const PendingSamples::Owner endless(1, 1, 0);
  const PendingSamples::Owner other(1, 2, 0);
  pending.add(other, {.time_ns = 1}, 0, 1);
  for (uint64_t time = 1; time <= 1000; ++time) pending.add(endless, {.time_ns = time}, 0, 1);
  const std::vector<profile::Sample> kept = pending.take(endless, 0, UINT64_MAX);
  ASSERT_THAT(kept, testing::SizeIs(testing::AllOf(testing::Ge(50), testing::Lt(100))));
  EXPECT_EQ(kept.front().time_ns, 1001 - kept.size());
  EXPECT_EQ(pending.take(other, 0, UINT64_MAX).size(), 1);
}

}  // namespace
}  // namespace unspool::collect
