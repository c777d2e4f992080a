#include "sources/perf/sample_repair.h"

#include <elf.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sources/made_up_events.h"
#include "support/clock.h"

namespace unspool::sources {
namespace {

using testing::ElementsAre;

Event tick(uint64_t time_ns, bool in_kernel, uint64_t stack_size, uint64_t pc = 0x1000) {
  Event event = sample_at(time_ns, 1, stack_size);
  auto& sample = std::get<Sampled>(event.what);
  sample.in_kernel = in_kernel;
  sample.user.machine = EM_X86_64;
  sample.user.pc = pc;
  return event;
}

Event deferred(uint64_t time_ns, uint64_t cookie) {
  Event event = tick(time_ns, true, 0, 0);
  std::get<Sampled>(event.what).source = StackSource::frame_pointers;
  std::get<Sampled>(event.what).chain_cookie = cookie;
  return event;
}

// The samples and exits that come out, each as its time and what it has of a user stack.
std::vector<std::string> repair(std::vector<Event> events) {
  SampleRepair repair;
  std::vector<Event> out;
  for (Event& event : events) repair.add(std::move(event), out);
  repair.finish(out);
  std::vector<std::string> texts;
  for (const Event& event : out) {
    if (std::holds_alternative<Exited>(event.what)) texts.emplace_back("exit");
    const auto* sample = std::get_if<Sampled>(&event.what);
    if (sample == nullptr) continue;
    texts.push_back(fmt::format("{} {}", event.time_ns,
                                sample->source == StackSource::none ? "none" : fmt::format("{:x}", sample->user.pc)));
  }
  return texts;
}

TEST(SampleRepair, ASampleWithoutStackBytesIsCutUnlessItsThreadThenEnds) {
  EXPECT_THAT(repair(batch(tick(1, true, 0), tick(2, false, 64), tick(3, true, 0), Event{4, 1, 1, Exited{}})),
              ElementsAre("1 1000", "2 1000", "3 none", "exit"));
}

TEST(SampleRepair, TheOldProgramsRegistersDoNotCountDuringExec) {
  EXPECT_THAT(repair(batch(tick(1, true, 0), Event{2, 1, 1, Renamed{"new", true}}, mapping_at(3, 1, 0x5000, 0x6000),
                           tick(4, true, 64, 0x1000), tick(5, true, 64, 0x5000), tick(6, true, 64, 0x9000))),
              ElementsAre("1 none", "4 none", "5 5000", "6 9000"));
}

TEST(SampleRepair, SamplesGetTheDeferredChainWithTheirCookie) {
  EXPECT_THAT(
      repair(batch(deferred(1, 7), deferred(2, 8), deferred(3, 8), Event{4, 1, 1, DeferredChain{7, {{{0x7000}}}}},
                   Event{5, 1, 1, DeferredChain{8, {{{0x8000}}}}})),
      ElementsAre("1 0", "2 8000", "3 8000"));
}

TEST(SampleRepair, AnExitComesAfterTheThreadsLastSamples) {
  EXPECT_THAT(repair(batch(Event{1, 1, 1, Exited{}}, tick(2, true, 64), sample_at(60 * second, 2))),
              ElementsAre("2 none", "exit", "60000000000 none"));
}

TEST(SampleRepair, AnExitDoesNotEndANewThreadWithTheSameId) {
  EXPECT_THAT(repair(batch(Event{1, 1, 1, Exited{}}, Event{2, 1, 1, Forked{9, 9}}, tick(3, false, 64))),
              ElementsAre("3 1000"));
}

TEST(SampleRepair, AWaitingSampleOutlastsItsThreadsId) {
  EXPECT_THAT(repair(batch(tick(1, true, 0), Event{2, 1, 1, Forked{9, 9}})), ElementsAre("1 1000"));
  EXPECT_THAT(repair(batch(Event{1, 1, 1, Exited{}}, deferred(2, 7), sample_at(60 * second, 2))),
              ElementsAre("2 none", "exit", "60000000000 none"));
}

}  // namespace
}  // namespace unspool::sources
