// `record -e` against known counts and against perf.

#include <gmock/gmock.h>
#include <unistd.h>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

class Counted : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  void record(Words options, const std::string& rounds) const {
    options.insert(options.end(), {"--", program, rounds});
    output_of(recorder.command(options), {.folder = recorder.folder().path()});
  }

  // perf mounts tracefs if it must.
  double count_by_perf(const std::string& event, const std::string& rounds) const {
    return std::stod(run({"unshare", "--mount", "perf", "stat", "-x,", "-e", event, program, rounds}).err);
  }

  const Recorder recorder{User::current, GetParam()};
  const std::string program = program_path("occurrences");
};

TEST_P(Counted, PageFaultsHavePerfsTotalAndTheTrueShares) {
  record({"-e", "page-faults"}, "2000");
  std::map<std::string, uint64_t> faults = recorder.amounts("page-faults");
  const double all = count_by_perf("page-faults", "2000");
  EXPECT_NEAR(static_cast<double>(faults[""]), all, all / 200);
  EXPECT_NEAR(static_cast<double>(faults["often"]) / all, 0.75, 0.15);
  EXPECT_NEAR(static_cast<double>(faults["seldom"]) / all, 0.25, 0.15);
}

TEST_P(Counted, SeveralEventsKeepTheirOwnWeights) {
  record({"-e", "syscalls:sys_enter_getpp*, faults/period=10/", "-e", "cpu-clock"}, "50");
  std::map<std::string, uint64_t> calls = recorder.amounts("syscalls:sys_enter_getppid");
  EXPECT_EQ(calls[""], count_by_perf("syscalls:sys_enter_getppid", "50"));
  EXPECT_EQ(calls["seldom"], 50);
  EXPECT_EQ(calls["often"], 150);
  EXPECT_NEAR(static_cast<double>(recorder.amounts("faults")[""]), 5'000, 200);
  EXPECT_EQ(recorder.amounts("cpu-clock")[""] % 1'001'001, 0);
}

INSTANTIATE_TEST_SUITE_P(Engine, Counted, testing::Values("bpf", "perf"), [](const auto& name) { return name.param; });

TEST(Counters, EachOfAFewHundredFaultsHasItsSample) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  const Recorder recorder(User::current, "bpf");
  recorder.record({"-e", "page-faults", "--", program_path("occurrences"), "4"});
  EXPECT_EQ(recorder.amounts("page-faults")["seldom"], 100);
}

// The kernel's counts of these two take in more than their samples stand for.
TEST(Counters, NothingIsAddedToWakeUpsOrToTheClockOfOneMode) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  const Recorder recorder(User::current, "bpf");
  recorder.record({"-e", "cpu-clock:u,sched:sched_wakeup", "--", program_path("contended")});
  for (const char* event : {"cpu-clock:u", "sched:sched_wakeup"})
    EXPECT_EQ(recorder.amounts(event)["[unsampled]"], 0) << event;
}

TEST(Counters, AnEventThatCannotBeHadGetsTheReason) {
  const Recorder recorder(User::current, "auto");
  const auto error = [&](const std::string& event) { return recorder.run({"-e", event, "--", "true"}); };
  EXPECT_THAT(error("page-fault"), testing::FieldsAre(2, "", HasSubstr("did you mean page-faults")));
  EXPECT_THAT(Recorder(User::current, "signal").run({"-e", "cs", "--", "true"}).err, HasSubstr("only CPU time"));
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  EXPECT_THAT(error("sched_switch").err, HasSubstr("did you mean sched:sched_switch"));
  EXPECT_THAT(Recorder(User::ordinary).run({"-e", "sched:sched_switch", "--", "true"}).err, HasSubstr("root"));
  if (run({"perf", "stat", "-x,", "-e", "cycles", "true"}).err.starts_with("<not supported>")) {
    EXPECT_THAT(error("cycles").err, HasSubstr("cannot sample cycles: this"));
  }
}

}  // namespace
}  // namespace unspool::test
