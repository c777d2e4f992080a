// tests/programs/sensitive.c gives the same results alone and under each command and engine.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/recorder.h"
#include "harness/cgroup.h"
#include "harness/sanitizers.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

struct Way {
  std::string name;
  User user = User::current;
  std::string subcommand;
  std::string engine;
  Words options;
};

std::string name_of(const testing::TestParamInfo<Way>& test) { return test.param.name; }

class Harmless : public testing::TestWithParam<Way> {
 protected:
  void SetUp() override {
    if (GetParam().user == User::current && geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  Finished run_to_end(const Words& command) {
    Launch launch = recorder.launch();
    launch.input = "\n";
    return run(command, launch);
  }

  Words with_options(const Words& target) const {
    Words arguments = GetParam().options;
    arguments.insert(arguments.end(), target.begin(), target.end());
    return arguments;
  }

  void expect_as_alone(const Finished& finished, const Words& command) {
    const Finished alone = run_to_end(command);
    ASSERT_EQ(alone.status, 42) << alone;
    EXPECT_EQ(finished.status, alone.status) << finished;
    EXPECT_EQ(finished.out, alone.out);
  }

  // Takes stacks for as long as the program runs.
  void expect_as_alone_under_stack(const Words& command, Words stack) {
    Process target(command, recorder.launch());
    target.await_output("ready");
    stack.insert(stack.end(), {recorder.command({})[0], "stack", std::to_string(target.pid())});
    ASSERT_THAT(output_of(stack, recorder.launch()), HasSubstr("main"));
    target.send("\n");
    const std::string status = "/proc/" + std::to_string(target.pid()) + "/status";
    stack.insert(stack.begin(), {"sh", "-c", R"(until grep -q zombie "$0"; do "$@" >/dev/null 2>&1; done)", status});
    run(stack, recorder.launch());
    expect_as_alone(target.finish(), command);
  }

  Recorder recorder{GetParam().user, GetParam().engine, GetParam().subcommand};
  const std::string program = recorder.install("sensitive");
};

using AsCommand = Harmless;
using WhenAttached = Harmless;
using InCgroup = Harmless;
using UnderStack = Harmless;

TEST_P(AsCommand, GivesTheSameResults) {
  expect_as_alone(run_to_end(recorder.command(with_options({"--", program}))), {program});
  EXPECT_GT(recorder.read().samples, 0);
}

TEST_P(WhenAttached, GivesTheSameResults) {
  Process target({program}, recorder.launch());
  target.await_output("ready");
  Process profiler = recorder.start(with_options({"-p", std::to_string(target.pid())}));
  profiler.await([&] { return std::filesystem::exists(recorder.folder() / "unspool.db"); });
  target.send("\n");
  expect_as_alone(target.finish(), {program});
  EXPECT_EQ(profiler.finish().status, 0);
  EXPECT_GT(recorder.read().samples, 0);
}

TEST_P(InCgroup, GivesTheSameResults) {
  const OwnCgroup cgroup;
  Process target({program}, recorder.launch());
  target.await_output("ready");
  cgroup.take(target.pid());
  Process profiler = recorder.start(with_options({"--cgroup", cgroup.path()}));
  profiler.await_output("sampling with");
  target.send("\n");
  const Finished finished = target.finish();
  profiler.signal(SIGINT);
  EXPECT_EQ(profiler.finish().status, 0);
  expect_as_alone(finished, {program});
  EXPECT_THAT(output_of({tool_path(), "report", "--format", "folded", "unspool.db"}, recorder.launch()),
              HasSubstr("work;spin"));
}

TEST_P(UnderStack, GivesTheSameResults) { expect_as_alone_under_stack({program}, {}); }

// Only ptrace is left then, and a stop may cut a transfer short or meet the program's own tracer.
TEST_P(UnderStack, WaitsGoOnWherePerfEventsAreRefused) {
  expect_as_alone_under_stack({program, "waits"}, {recorder.install("refuse_perf"), std::to_string(EPERM)});
}

Launch under_crash_preload() { return {.environment = {"LD_PRELOAD=" + build_path("libunspool-crash.so")}}; }

TEST(CrashPreload, LeavesALimitedAddressSpaceToTheProgram) {
  SKIP_IF_SANITIZED("the preload needs their runtime");
  const Words command = {"prlimit", "--stack=8388608", "--as=1000000000", program_path("many_threads")};
  const int alone = std::stoi(output_of(command));
  ASSERT_LT(alone, 200);
  EXPECT_GE(std::stoi(output_of(command, under_crash_preload())), alone - 3);
}

TEST(CrashPreload, EndsAProgramWhoseFaultWouldNotRecur) {
  SKIP_IF_SANITIZED("the preload needs their runtime");
  EXPECT_EQ(run({"prlimit", "--core=0", program_path("mended_fault")}, under_crash_preload()).status, -SIGSEGV);
}

const Way bpf = {"Bpf", User::current, "record", "bpf", {"--off-cpu"}};
const Way perf = {"Perf", User::current, "record", "perf", {"--off-cpu"}};
const Way users_perf = {"UsersPerf", User::ordinary, "record", "perf"};
const Way uprobes = {"Uprobes", User::current, "trace", "bpf", {"-f", "work"}};
const Way breakpoints = {"Breakpoints", User::ordinary, "trace", "perf", {"-f", "work"}};

INSTANTIATE_TEST_SUITE_P(Sensitive, AsCommand,
                         testing::Values(bpf, perf, users_perf, Way{"Signal", User::ordinary, "record", "signal"},
                                         uprobes, breakpoints),
                         name_of);
INSTANTIATE_TEST_SUITE_P(Sensitive, WhenAttached, testing::Values(bpf, perf, users_perf, uprobes, breakpoints),
                         name_of);
INSTANTIATE_TEST_SUITE_P(Sensitive, InCgroup,
                         testing::Values(Way{"Record", User::current, "record", "auto"},
                                         Way{"Agent", User::current, "agent", "auto", {"--store", "unspool.db"}}),
                         name_of);
INSTANTIATE_TEST_SUITE_P(Sensitive, UnderStack, testing::Values(Way{"Root"}, Way{"User", User::ordinary}), name_of);

}  // namespace
}  // namespace unspool::test
