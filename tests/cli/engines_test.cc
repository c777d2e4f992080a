// What every engine must give however deep or odd the stack, and what only the privileged ones can.

#include <gmock/gmock.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "cli/call_paths.h"
#include "harness/cgroup.h"
#include "harness/sanitizers.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string to_spin = "work_and_linger;work;spin";

std::string repeated(const std::string& frame, int count) {
  std::string frames;
  for (int i = 0; i < count; ++i) frames += frame + ";";
  return frames;
}

class EngineTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "signal" && geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  Recording record_depths(const std::string& name) { return recorder.record({"--", program_path("depths"), name}); }

  // The perf engine's copy cannot hold the `outer` frames, so there the stack is cut somewhere among them.
  static CallPath beyond_copy(const std::string& outer, const std::string& inner) {
    return {"depths", from_main + ";" + outer, inner, GetParam() == "perf"};
  }

  nlohmann::json totals() {
    return nlohmann::json::parse(output_of({tool_path(), "report", "--format", "json"}, recorder.launch()));
  }

  Recorder recorder{User::current, GetParam()};
};

// Only the samples in work() count here: on the way down and up the stack is rightly shallower.
Recording in_work(Recording recording) {
  std::erase_if(recording.stacks,
                [](const FoldedStack& stack) { return std::ranges::count(stack.frames, "work") == 0; });
  recording.samples = recording.complete = 0;
  for (const FoldedStack& stack : recording.stacks) {
    recording.samples += stack.count;
    recording.complete += stack.incomplete.empty() ? stack.count : 0;
  }
  return recording;
}

using AnyEngine = EngineTest;

// At a rate at which a recorder that stalls does not let the ring fill, which would cut a copy short.
TEST_P(AnyEngine, ThreeThousandFrames) {
  const Recording recording = in_work(recorder.record({"-F", "79", "--", program_path("depths"), "deep"}));
  EXPECT_TRUE(shows_exactly(recording, {beyond_copy("deep;" + repeated("descend", 2999) + "descend", to_spin)}));
  EXPECT_EQ(totals().at("late"), 0);
}

TEST_P(AnyEngine, LargeUntouchedFrame) {
  EXPECT_TRUE(shows_exactly(in_work(record_depths("untouched")), {beyond_copy("untouched", "descend;" + to_spin)}));
}

TEST_P(AnyEngine, AlternateSignalStack) {
  EXPECT_TRUE(shows_exactly(in_work(record_depths("alternate")),
                            {beyond_copy("alternate;trap", "libc.so.6+0x*|__restore_rt;on_signal;" + to_spin)}));
}

TEST_P(AnyEngine, FiberEntryIsARoot) {
  EXPECT_TRUE(shows_exactly(in_work(record_depths("fiber")), {{"depths", "*", "fiber_entry;" + to_spin}}));
}

TEST_P(AnyEngine, DepthPastTheLimitIsMarked) {
  SKIP_IF_SANITIZED("the recorder cannot keep up with stacks so deep");
  const Recording recording = in_work(record_depths("bottomless"));
  ASSERT_GT(recording.samples, 0);
  for (const FoldedStack& stack : recording.stacks) {
    EXPECT_EQ(stack.incomplete, GetParam() == "perf" ? "stack cut" : "depth limit");
    EXPECT_GE(stack.frames.size(), GetParam() == "perf" ? 1000 : 16384);
  }
}

TEST_P(AnyEngine, TargetRunsOnWhenTheRecorderIsKilled) {
  const std::string script =
      program_path("depths") + " deep; kill -KILL $PPID; " + program_path("depths") + " deep && touch unharmed";
  Process process = recorder.start({"--", "sh", "-c", script});
  EXPECT_EQ(process.finish().status, -SIGKILL);
  const std::string marker = recorder.folder() / "unharmed";
  for (int wait = 0; wait < 1000 && !std::filesystem::exists(marker); ++wait) usleep(50'000);
  EXPECT_TRUE(std::filesystem::exists(marker));
}

TEST_P(AnyEngine, AFullDiskGivesAnErrorAndARecordingThatOpens) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "no right to mount";
  const std::string fill = R"("$1" fiber
                              until "$0" report --format folded disk/r.db | grep -q 'work;spin'; do sleep .2; done
                              cat /dev/zero >disk/zeros 2>/dev/null; "$1" deep)";
  const std::string script = R"(mkdir disk && mount -t tmpfs -o size=2m none disk || exit
                                "$0" record --engine "$2" -o disk/r.db -- sh -c "$3" "$0" "$1"; echo "status $?"
                                "$0" report --format folded disk/r.db)";
  const Finished finished =
      run({"unshare", "--mount", "sh", "-c", script, tool_path(), program_path("depths"), GetParam(), fill},
          recorder.launch());
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, HasSubstr("No space left on device; free some space"));
  EXPECT_THAT(finished.out, testing::AllOf(testing::StartsWith("status 2\n"), HasSubstr("fiber_entry;" + to_spin)));
}

INSTANTIATE_TEST_SUITE_P(On, AnyEngine, testing::Values("bpf", "perf", "signal"),
                         [](const auto& test) { return test.param; });

using KernelEngine = EngineTest;

// The samples with a frame `name` that do, or do not, end in [off-cpu].
uint64_t samples_in(const Recording& recording, const std::string& name, bool off_cpu) {
  uint64_t count = 0;
  for (const FoldedStack& stack : recording.stacks) {
    const bool has_frame = std::ranges::count(stack.frames, name) > 0;
    if (has_frame && stack.incomplete.empty() && (stack.frames.back() == "[off-cpu]") == off_cpu) count += stack.count;
  }
  return count;
}

TEST_P(KernelEngine, BlockedTimeIsCountedInSamplingPeriods) {
  const Finished finished = recorder.run({"--off-cpu", "-F", "1000", "--", program_path("depths"), "sleepy"});
  ASSERT_EQ(finished.status, 0) << finished;
  const Recording recording = recorder.read();
  // The program's own figure also holds the time that it waited for a CPU, which is not blocked time.
  EXPECT_GE(samples_in(recording, "nap", true), 295) << recording;
  EXPECT_LE(samples_in(recording, "nap", true), std::stoul(finished.out) + 20) << recording;
  EXPECT_GT(samples_in(recording, "work", false), 100) << recording;
  EXPECT_LT(samples_in(recording, "work", true), 20) << recording;
}

TEST_P(KernelEngine, ThreadThatStaysBlockedIsSeen) {
  Process target({program_path("depths"), "sleepy", "endless"});
  target.await_output("ready");
  target.await(
      [&] { return contents_of("/proc/" + std::to_string(target.pid()) + "/stat").find(") S ") != std::string::npos; });
  const Recording recording = recorder.record({"--off-cpu", "-p", std::to_string(target.pid()), "-d", "300ms"});
  EXPECT_GE(samples_in(recording, "nap", true), 295) << recording;
}

TEST_P(KernelEngine, AttachingWhileThreadsStartCountsEachOnce) {
  Process target({program_path("depths"), "spawning"});
  target.await_output("ready");
  const Recording recording = recorder.record({"-F", "1000", "-p", std::to_string(target.pid()), "-d", "1s"});
  EXPECT_GT(samples_in(recording, "short_thread", false), 50) << recording;
  EXPECT_GE(recording.complete * 100, recording.samples * 98) << recording;
  // One thread runs at a time, so more samples than milliseconds would be doubles.
  EXPECT_LE(recording.samples, totals().at("duration_ns").get<uint64_t>() / 1'000'000 * 105 / 100);
  // Samples from before the recording's start would all be at time 0.
  const std::string at_start = "SELECT total(count) FROM samples WHERE time_us = 0";
  EXPECT_LE(std::stod(output_of({"sqlite3", "unspool.db", at_start}, recorder.launch())), 25);
}

TEST_P(KernelEngine, AttachingFollowsAnExecByAnotherThread) {
  Process target({program_path("depths"), "replaced"});
  target.await_output("ready");
  Process process = recorder.start({"-p", std::to_string(target.pid())});
  recorder.await_samples(process);
  target.send("\n");
  ASSERT_EQ(target.finish().status, 0);
  ASSERT_EQ(process.finish().status, 0);
  EXPECT_GT(samples_in(recorder.read(), "fiber_entry", false), 50);
}

TEST_P(KernelEngine, CgroupGivesItsProcessesAndNoOthers) {
  const OwnCgroup cgroup;
  Process early({program_path("chain"), "endless"});
  Process late({program_path("lld_static"), "endless"});
  Process outside({program_path("gold_pie"), "endless"});
  for (Process* process : {&early, &late, &outside}) process->await_output("ready");
  cgroup.take(early.pid());
  Process process = recorder.start({"--cgroup", cgroup.path()});
  recorder.await_samples(process);
  cgroup.take(late.pid());
  process.await([&] {
    usleep(100'000);
    return std::ranges::count(recorder.read().stacks, "lld_static", &FoldedStack::comm) > 0;
  });
  process.signal(SIGINT);
  ASSERT_EQ(process.finish().status, 0);
  const Recording recording = recorder.read();
  EXPECT_TRUE(shows_exactly(recording, {chain_path("chain"), chain_path("lld_static")}));
  EXPECT_EQ(std::ranges::count(recording.stacks, "gold_pie", &FoldedStack::comm), 0);
}

TEST_P(KernelEngine, FolderThatIsNoCgroupIsRefused) {
  const Finished finished = recorder.run({"--cgroup", recorder.folder().path(), "-d", "1ms"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("is no cgroup"));
}

TEST_P(KernelEngine, FilesThatExistOnlyInAnotherNamespace) {
  const TempFolder hidden;
  const std::string script = "mount -t tmpfs none " + hidden.path() + " && cp " + program_path("chain") + " " +
                             hidden.path() + " && " + hidden / "chain";
  EXPECT_TRUE(shows_exactly(recorder.record({"--", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script}),
                            {chain_path("chain")}));
}

TEST_P(KernelEngine, RecorderInAPidNamespace) {
  Words command = {"unshare", "--pid", "--fork", "--mount-proc"};
  std::ranges::copy(recorder.command({"--", program_path("chain")}), std::back_inserter(command));
  output_of(command, recorder.launch());
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

INSTANTIATE_TEST_SUITE_P(On, KernelEngine, testing::Values("bpf", "perf"), [](const auto& test) { return test.param; });

TEST(Engines, SummarySaysWhatShortProcessesHide) {
  const Finished finished = Recorder().run({"-F", "20", "--", "sh", "-c", "for i in $(seq 1500); do /bin/true; done"});
  EXPECT_THAT(finished.err, HasSubstr("The rest is shown as [unsampled]"));
}

TEST(Engines, BpfCompletesRealPrograms) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  for (const char* workload : {"g++", "python", "make"}) {
    const Recording recording =
        Recorder(User::current, "bpf").record({"--", source_path("tests/programs/workloads/run"), workload});
    EXPECT_GT(recording.samples, 100) << workload;
    EXPECT_GE(recording.complete * 1000, recording.samples * 995) << workload;
  }
}

TEST(Engines, AutoSaysWhichItTakes) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  EXPECT_THAT(Recorder(User::current, "auto").run({"--", "true"}).err, HasSubstr("sampling with the bpf engine\n"));
  EXPECT_THAT(Recorder(User::ordinary, "auto").run({"--", "true"}).err,
              testing::ContainsRegex("engine, without .*: .* root or CAP_"));
}

TEST(Engines, BpfByNameWithoutPrivilegeNamesTheCapabilities) {
  const Finished finished = Recorder(User::ordinary, "bpf").run({"--", "echo", "started"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, HasSubstr("CAP_BPF and CAP_PERFMON"));
}

TEST(Engines, OffCpuWithoutPrivilegeIsSaidToBeMissing) {
  const Finished finished = Recorder(User::ordinary, "auto").run({"--off-cpu", "--", "sleep", "0.1"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, testing::ContainsRegex("Note: .*(off the CPU|--off-cpu)"));
}

// `unspool stack`, as a list of names from the innermost frame.
std::string names_in_stack_of(const Process& target) {
  std::string names;
  for (const std::string& line : split(output_of({tool_path(), "stack", std::to_string(target.pid())}), '\n')) {
    const size_t start = line.find_first_not_of(" #0123456789");
    if (start != std::string::npos) names += line.substr(start, line.find("  (") - start) + ";";
  }
  return names;
}

TEST(Stack, NamesEveryThreadAndLetsItRunOn) {
  Process target({program_path("threads"), "endless"});
  target.await_output("ready");
  target.await([&] { return names_in_stack_of(target).find("green_work") != std::string::npos; });
  const std::string names = names_in_stack_of(target);
  for (const char* part :
       {"(threads);", "main_work;main;", ";_start;", "(red);", "red_thread;", "(green);", "green_work;green_thread;"}) {
    EXPECT_THAT(names, HasSubstr(part));
  }
  EXPECT_THAT(names, Not(HasSubstr("incomplete")));
  EXPECT_THAT(contents_of("/proc/" + std::to_string(target.pid()) + "/status"), HasSubstr("TracerPid:\t0\n"));
  target.signal(SIGUSR1);
  EXPECT_EQ(target.finish().status, -SIGUSR1);
}

TEST(Stack, FollowsDeepAndAlternateStacksAndBlockedThreads) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"deep", "work;work_and_linger;" + repeated("descend", 3000) + "deep;main;"},
      {"alternate", ";trap;alternate;main;"},
      {"sleepy", "sleepy;main;"}};
  for (const auto& [name, frames] : cases) {
    Process target({program_path("depths"), name, "endless"});
    target.await_output("ready");
    const std::string names = names_in_stack_of(target);
    EXPECT_THAT(names, HasSubstr(frames)) << name;
    EXPECT_THAT(names, testing::EndsWith(";_start;")) << name;
  }
}

TEST(Stack, LeavesOutAMainThreadThatHasExited) {
  Process target({program_path("depths"), "leaderless"});
  target.await_output("ready");
  EXPECT_THAT(names_in_stack_of(target), HasSubstr("sleepy;outlive;"));
}

TEST(Stack, ListsAThreadThatDoesNotStop) {
  Process target({"sh", "-c", "echo ready; while :; do :; done"});
  target.await_output("ready");
  const std::string pid = std::to_string(target.pid());
  EXPECT_EQ(output_of({program_path("refuse_perf"), std::to_string(EPERM), tool_path(), "stack", pid},
                      {.environment = {"LD_PRELOAD=" + program_path("no_stops.so")}}),
            "Thread " + pid + " (sh)  (running)\n  [incomplete: no stack recorded]\n");
}

TEST(Stack, MissingProcessIsNamed) {
  const Finished finished = run({tool_path(), "stack", "2147483647"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("there is no process 2147483647"));
}

}  // namespace
}  // namespace unspool::test
