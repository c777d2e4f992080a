// Shares and times are true, by the program's own clocks, also where sampling is hard.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>

#include "cli/call_paths.h"
#include "harness/cgroup.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

// The count of the stacks that have all these frames. The frame "complete" is that of every complete stack.
double count_with(const Recording& recording, const Words& frames) {
  uint64_t count = 0;
  for (const FoldedStack& stack : recording.stacks) {
    const auto has = [&](const std::string& frame) {
      return frame == "complete" ? stack.incomplete.empty() : std::ranges::count(stack.frames, frame) > 0;
    };
    if (std::ranges::all_of(frames, has)) count += stack.count;
  }
  return static_cast<double>(count);
}

class Shares : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  // Gives the numbers that the program prints. At this rate a sample is a millisecond.
  static std::vector<double> record(const Recorder& recorder, const std::string& name, Words options = {}) {
    options.insert(options.end(), {"-F", "1000", "--", recorder.install("awkward"), name});
    const Finished finished = recorder.run(options);
    EXPECT_EQ(finished.status, 0) << finished;
    std::vector<double> numbers;
    for (const std::string& line : split(finished.out, '\n')) {
      if (!line.empty()) numbers.push_back(std::stod(line));
    }
    return numbers;
  }

  static void await_count(const Recorder& recorder, Process& process, const Words& frames) {
    recorder.await_samples(process);
    process.await([&] { return count_with(recorder.read(), frames) >= 50; });
  }

  Recorder bpf{User::current, "bpf"};
  Recorder perf{User::current, "perf"};
};

TEST_F(Shares, CountTheTimeOfShortProcessesOnEveryEngine) {
  for (const auto& [user, engine] : {std::pair(User::current, "bpf"), std::pair(User::current, "perf"),
                                     std::pair(User::ordinary, "auto"), std::pair(User::ordinary, "signal")}) {
    const Recorder recorder(user, engine);
    const std::vector<double> ms = record(recorder, "short");
    const Recording recording = recorder.read();
    const auto all = static_cast<double>(recording.samples + recording.unsampled);
    EXPECT_NEAR(all, ms.at(1), ms.at(1) * 0.15) << engine;
    EXPECT_NEAR(count_with(recording, {"work"}) / all, ms.at(0) / ms.at(1), 0.1) << engine << recording;
    EXPECT_EQ(count_with(recording, {}), static_cast<double>(recording.samples)) << engine;
    EXPECT_LE(recording.complete, recording.samples) << engine;
  }
}

TEST_F(Shares, CountTheShortChildrenOfARunningProcess) {
  Process target({"sh", "-c", "echo ready; while :; do /bin/true; done"});
  target.await_output("ready");
  const Recording recording = perf.record({"-F", "20", "-p", std::to_string(target.pid()), "-d", "3s"});
  EXPECT_GT(recording.unsampled, recording.samples) << recording;
}

TEST_F(Shares, HugeStackIsCopiedLessOftenAndWeighsTheSame) {
  const std::vector<double> ms = record(bpf, "huge");
  const Recording recording = bpf.read();
  EXPECT_NEAR(count_with(recording, {"complete", "under_buffer", "work"}), ms.at(1), ms.at(1) * 0.25) << recording;
  const std::string copies = output_of({"sqlite3", "unspool.db", "SELECT count(*) FROM samples"}, bpf.launch());
  EXPECT_LT(std::stod(copies), (ms.at(0) + ms.at(1)) / 3);
}

// Only one short nap in dozens has its stack copied, so their sum is a rough estimate.
TEST_F(Shares, WaitsUnderAHugeStackKeepTheirTime) {
  const std::vector<double> ms = record(bpf, "naps", {"--off-cpu"});
  const Recording recording = bpf.read();
  EXPECT_GT(count_with(recording, {"short_naps", "[off-cpu]"}), 100) << recording;
  EXPECT_LT(count_with(recording, {"short_naps", "[off-cpu]"}), ms.at(0) * 3) << recording;
  EXPECT_GE(count_with(recording, {"long_nap", "[off-cpu]"}), 280) << recording;
  EXPECT_LE(count_with(recording, {"long_nap", "[off-cpu]"}), ms.at(1) + 3) << recording;
}

TEST_F(Shares, NoWaitOutlastsTheRecordingInAnyTimeNamespace) {
  if (run({"unshare", "--time", "true"}).status != 0) GTEST_SKIP() << "no time namespaces";
  Process target({"unshare", "--time", "--monotonic=7000", "--fork", program_path("awkward"), "blocked"});
  target.await_output("ready");
  for (const char* offset : {"--monotonic=0", "--monotonic=5000", "--monotonic=-5"}) {
    Words command = bpf.command({"--off-cpu", "-F", "1000", "-p", std::to_string(target.pid()), "-d", "300ms"});
    command.insert(command.begin(), {"unshare", "--time", offset, "--fork"});
    output_of(command, bpf.launch());
    const auto totals = nlohmann::json::parse(output_of({tool_path(), "report", "--format", "json"}, bpf.launch()));
    const double waited_ms = count_with(bpf.read(), {"sleep_for_ever", "[off-cpu]"});
    EXPECT_GT(waited_ms, 200) << offset;
    EXPECT_LE(waited_ms, totals.at("duration_ns").get<double>() / 1e6) << offset;
  }
}

TEST_F(Shares, OnlyTheThreadThatDrainsHasARaisedPriority) {
  const std::string script =
      "until grep -q '^[^)]*) \\([^ ]* \\)\\{16\\}-20 ' /proc/$PPID/stat; do sleep .05; done; nice";
  if (run({"nice", "-n", "-20", "nice"}).out != "-20\n") GTEST_SKIP() << "no right to raise a priority";
  Process process = bpf.start({"--", "sh", "-c", script});
  process.await_output("\n");
  // The recorder stays a zombie until finish(), with the priority at which it attached names.
  const std::string status = "/proc/" + std::to_string(process.pid()) + "/stat";
  for (int round = 0; round < 6000 && contents_of(status).find(") Z ") == std::string::npos; ++round) usleep(10'000);
  const std::string own = std::to_string(getpriority(PRIO_PROCESS, 0));
  EXPECT_EQ(split(contents_of(status), ' ').at(18), own);
  EXPECT_EQ(process.finish().out, own + "\n");
}

using CutStacks = Shares;

TEST_F(CutStacks, NeverGetTheCallersOfALaterMoment) {
  record(perf, "turns");
  const Recording recording = perf.read();
  EXPECT_GT(count_with(recording, {"first_leaf"}), 20) << recording;
  EXPECT_EQ(
      count_with(recording, {"second_caller", "first_leaf"}) + count_with(recording, {"first_caller", "second_leaf"}),
      0);
  EXPECT_EQ(count_with(recording, {"complete", "spin"}), 0) << recording;
}

TEST_F(CutStacks, DoNotComeOfDataThatLooksLikeGos) {
  record(bpf, "go");
  const Recording recording = bpf.read();
  EXPECT_GT(samples_under(recording, from_main + ";like_go;work"), 200) << recording;
}

TEST_F(CutStacks, GetTheCallersOfMainAndOfAStartRoutine) {
  record(perf, "main");
  const Recording recording = perf.read();
  EXPECT_GT(samples_under(recording, from_main + ";work"), 200) << recording;
  EXPECT_GT(samples_under(recording, from_clone + ";roomy_thread;work"), 200) << recording;
}

TEST_F(CutStacks, EndOnceTheUntouchedPagesHaveBeenMapped) {
  Process process = perf.start({"--", program_path("awkward"), "hole"});
  await_count(perf, process, {"complete", "main", "hole", "above_hole"});
  EXPECT_EQ(process.finish().status, 0);
}

TEST_F(CutStacks, AreFinishedForAThreadThatHasNotRunSince) {
  Process target({program_path("awkward"), "blocked"});
  target.await_output("ready");
  const Recording recording = perf.record({"--off-cpu", "-p", std::to_string(target.pid()), "-d", "2s"});
  EXPECT_GT(count_with(recording, {"complete", "main", "sleep_for_ever", "[off-cpu]"}), 1000) << recording;
}

// The recorder runs in a cgroup that has no limits, and that no other recorder uses.
class CommandCgroup : public Shares {
 protected:
  Process start(const Words& arguments) { return Process(own.enclose(bpf.command(arguments)), bpf.launch()); }

  size_t folders() const {
    return std::ranges::count_if(std::filesystem::directory_iterator(own.path()),
                                 [](const auto& entry) { return entry.is_directory(); });
  }

  static std::string cgroup_of(const std::string& pid) { return contents_of("/proc/" + pid + "/cgroup"); }

  OwnCgroup own;
};

TEST_F(CommandCgroup, LetsShortProcessesBeSampled) {
  const Finished finished = start({"-F", "1000", "--", program_path("awkward"), "short"}).finish();
  ASSERT_EQ(finished.status, 0) << finished;
  const Recording recording = bpf.read();
  EXPECT_GT(static_cast<double>(recording.samples), std::stod(split(finished.out, '\n').at(1)) * 0.9) << recording;
  EXPECT_EQ(folders(), 0);
}

TEST_F(CommandCgroup, DoesNotLoseAProcessThatLeavesIt) {
  Words command = own.enclose({program_path("awkward"), "hole"});
  command.insert(command.begin(), "--");
  Process process = start(command);
  await_count(bpf, process, {"complete", "above_hole"});
  EXPECT_EQ(process.finish().status, 0);
}

TEST_F(CommandCgroup, OfAKilledRecorderIsEmptiedAndRemovedByTheNext) {
  Process killed = start({"--", "sh", "-c", "echo $$ >pid; echo ready; exec sleep 100"});
  killed.await_output("ready");
  const std::string pid = split(contents_of(bpf.folder() / "pid"), '\n').at(0);
  ASSERT_EQ(start({"-o", "other.db", "--", "true"}).finish().status, 0);
  EXPECT_THAT(cgroup_of(pid), HasSubstr(own.name() + "/unspool-command-"));
  killed.signal(SIGKILL);
  const std::string status = "/proc/" + std::to_string(killed.pid());
  const auto has_ended = [&] {
    return contents_of(status + "/stat").find(") Z ") != std::string::npos &&
           contents_of(status + "/status").find("Threads:\t1\n") != std::string::npos;
  };
  for (int round = 0; round < 6000 && !has_ended(); ++round) usleep(10'000);
  ASSERT_EQ(start({"-o", "other.db", "--", "true"}).finish().status, 0);
  EXPECT_THAT(cgroup_of(pid), HasSubstr("0::" + own.name() + "\n"));
  EXPECT_EQ(folders(), 0);
}

}  // namespace
}  // namespace unspool::test
