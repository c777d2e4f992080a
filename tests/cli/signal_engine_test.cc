// The signal engine: when it is chosen, what it follows, and what it leaves alone.

#include <elf.h>
#include <gmock/gmock.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string chain = program_path("chain");

class SignalEngine : public testing::Test {
 protected:
  void expect_refusal(const Words& arguments, const std::string& cause) const {
    const Finished finished = recorder.run(arguments);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, AllOf(HasSubstr(cause), HasSubstr("the perf engine")));
    EXPECT_FALSE(std::filesystem::exists(recorder.folder() / "unspool.db"));
  }

  std::string write_program(const std::string& name, const std::string& contents) const {
    std::string path = recorder.folder().write(name, contents);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  Recorder recorder{User::current, "signal"};
};

class WithoutPerf : public testing::TestWithParam<User> {
 protected:
  Finished record(const Words& arguments) {
    Words command = recorder.command(arguments);
    command.insert(command.begin(), {recorder.install("refuse_perf"), std::to_string(EPERM)});
    return run(command, recorder.launch());
  }

  Recorder recorder{GetParam(), "auto"};
};

TEST_P(WithoutPerf, AutoFallsToSignal) {
  const Finished finished = record({"--", recorder.install("chain")});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(split(finished.err, '\n').at(0), AllOf(HasSubstr("signal engine"), HasSubstr("refuses perf_event_open")));
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_P(WithoutPerf, AttachingFailsWithPerfsReason) {
  const Process target({recorder.install("chain"), "endless"}, recorder.launch());
  const Finished finished = record({"-p", std::to_string(target.pid())});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("refuses perf_event_open"), Not(HasSubstr("signal engine"))));
}

TEST_P(WithoutPerf, AStaticProgramFailsWithBothReasons) {
  const Finished finished = record({"--", recorder.install("bfd_static")});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("refuses perf_event_open"), HasSubstr("statically linked")));
}

INSTANTIATE_TEST_SUITE_P(As, WithoutPerf, testing::Values(User::current, User::ordinary),
                         [](const auto& test) { return test.param == User::current ? "current" : "user"; });

TEST_F(SignalEngine, LeavesASanitizedProgramAsItIsAlone) {
  const std::string source = recorder.folder().write("a.c", "int main(void) { return 7; }");
  const std::string program = recorder.folder() / "a";
  for (const char* sanitizer : {"-fsanitize=thread", "-fsanitize=address"}) {
    output_of({"gcc", sanitizer, source, "-o", program});
    EXPECT_EQ(recorder.run({"--", program}).status, run({program}).status) << sanitizer;
  }
}

TEST_F(SignalEngine, FollowsThreadsAndHidesItsOwnFrames) {
  EXPECT_TRUE(shows_exactly(recorder.record({"--", program_path("threads")}),
                            {{"threads", from_main, "main_work;spin"},
                             {"red", from_clone + ";red_thread", "red_work;spin"},
                             {"green", from_clone + ";green_thread", "green_work;spin"}}));
}

TEST_F(SignalEngine, FollowsFork) {
  EXPECT_TRUE(shows_exactly(recorder.record({"--", program_path("family"), "fork"}),
                            {{"family", from_main, "parent_work;spin"}, {"family", from_main, "child_work;spin"}}));
}

TEST_F(SignalEngine, FollowsExecToTheSameAddresses) {
  EXPECT_TRUE(shows_exactly(recorder.record({"--", program_path("family"), "exec", program_path("bfd_fixed")}),
                            {{"family", from_main, "parent_work;spin"}, chain_path("bfd_fixed")}));
}

TEST_F(SignalEngine, NamesALibraryLoadedWhereAnotherWas) {
  const Finished finished =
      recorder.run({"--", program_path("plugins"), program_path("first_plugin.so"), program_path("second_plugin.so")});
  const Words addresses = split(finished.out, '\n');
  ASSERT_EQ(addresses.at(0), addresses.at(1));
  EXPECT_TRUE(shows_exactly(recorder.read(), {{"plugins", from_main, "visit_first;first_plugin;spin"},
                                              {"plugins", from_main, "visit_second;second_plugin;spin"}}));
}

TEST_F(SignalEngine, NamesProgramsHoweverTheyAreLaidOut) {
  for (const char* name : {"no_build_id", "lld_pie", "huge_pages", "distant_text"}) {
    EXPECT_TRUE(shows_exactly(recorder.record({"--", program_path(name)}), {chain_path(name)}));
  }
}

TEST_F(SignalEngine, GivesADeepStackWhole) {
  const Recording recording = recorder.record({"--", program_path("abyss"), "32000"});
  const FoldedStack& hottest = *std::ranges::max_element(recording.stacks, {}, &FoldedStack::count);
  EXPECT_EQ(hottest.incomplete, "");
  EXPECT_EQ(std::ranges::count(hottest.frames, "descend"), 32000);
}

TEST_F(SignalEngine, MarksADeeperStackAsCut) {
  const Recording recording = recorder.record({"--", program_path("abyss"), "40000"});
  const FoldedStack& hottest = *std::ranges::max_element(recording.stacks, {}, &FoldedStack::count);
  EXPECT_EQ(hottest.incomplete, "depth limit");
  EXPECT_EQ(hottest.frames.size(), 32768U);
}

TEST_F(SignalEngine, SamplesAddUpToTheCpuTime) {
  const Finished finished =
      recorder.run({"-F", "5000", "--stats", "--", "awk", "BEGIN { for (i = 0; i < 30000000; ++i) sum += i }"});
  const std::string label = "target_cpu_ms ";
  const double used_ms = std::stod(finished.err.substr(finished.err.find(label) + label.size()));
  EXPECT_NEAR(static_cast<double>(recorder.read().samples) / 5, used_ms, used_ms * 0.03) << finished;
}

TEST_F(SignalEngine, FinishesTransfersThatBypassLibc) {
  const Finished alone = run({program_path("raw_transfers")});
  ASSERT_THAT(alone.out, AllOf(HasSubstr("splice drains: whole"), HasSubstr("write signals: short")));
  const Finished finished = recorder.run({"--", program_path("raw_transfers")});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(finished.out, alone.out);
}

TEST_F(SignalEngine, LeavesAProcessBeforeItsSeccompFilter) {
  for (const char* way : {"prctl", "seccomp"}) {
    const Finished finished = recorder.run({"--", program_path("confined"), way});
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_EQ(finished.out, "done\n");
    EXPECT_THAT(finished.err, HasSubstr("installed a seccomp filter"));
    const Recording recording = recorder.read();
    EXPECT_GT(recording.samples, 0);
    EXPECT_GT(recording.unsampled, recording.samples / 4);
  }
}

TEST_F(SignalEngine, SamplesOnUnderAFilterThatAllowsItAndAfterAChildsFilter) {
  for (const char* way : {"lenient", "vfork"}) {
    const Finished finished = recorder.run({"--", program_path("confined"), way});
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_GT(count_with(recorder.read(), {"after_filter"}), 10) << way;
  }
}

TEST_F(SignalEngine, OnlyWhoeverRanItCanReadTheRecordingAndItsPage) {
  const uid_t invoker = geteuid() == 0 ? 12345 : geteuid();
  Words command = recorder.command({"--", "true"});
  command.insert(command.begin(), {"env", "SUDO_UID=12345", "SUDO_GID=12345"});
  for (int round = 0; round < 2; ++round) {
    output_of(command, recorder.launch());
    for (const char* name : {"unspool.db", "unspool.html"}) {
      const std::string path = recorder.folder() / name;
      struct stat status = {};
      ASSERT_EQ(stat(path.c_str(), &status), 0);
      EXPECT_EQ(status.st_mode & 0777, 0600) << name;
      EXPECT_EQ(status.st_uid, invoker) << name;
      chmod(path.c_str(), 0644);
    }
  }
}

TEST_F(SignalEngine, KeepsTheUsersPreload) {
  recorder.launch().environment = {"LD_PRELOAD=" + program_path("first_plugin.so")};
  EXPECT_THAT(recorder.run({"--", "cat", "/proc/self/maps"}).out,
              AllOf(HasSubstr("first_plugin.so"), HasSubstr("libunspool-sampler.so")));
}

TEST_F(SignalEngine, TheTargetOutlivesAKilledRecorderAndNothingIsLeft) {
  const std::string script = "echo $UNSPOOL_SAMPLER; until [ -e go ]; do :; done; " + chain + " && : >unharmed";
  Process process = recorder.start({"--", "sh", "-c", script});
  process.await_output(":");
  process.signal(SIGKILL);
  const int segment = std::stoi(process.finish().out);
  const auto segment_exists = [&] {
    shmid_ds status = {};
    return shmctl(segment, IPC_STAT, &status) == 0;
  };
  ASSERT_TRUE(segment_exists());
  recorder.folder().write("go", "");
  for (int round = 0; round < 6000 && segment_exists(); ++round) usleep(10'000);
  EXPECT_FALSE(segment_exists());
  EXPECT_TRUE(std::filesystem::exists(recorder.folder() / "unharmed"));
}

TEST_F(SignalEngine, SaysWhichChildrenItMissedAndLeavesThemAlone) {
  const std::string script = program_path("bfd_static") + " && " + program_path("musl_dynamic") + " && " + chain;
  const Finished finished = recorder.run({"--", "sh", "-c", "./absent 2>/dev/null; " + script});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, AllOf(HasSubstr("Not sampled: bfd_static, musl_dynamic."), HasSubstr("The samples cover")));
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_F(SignalEngine, SaysThatOffCpuTimeIsLeftOut) {
  EXPECT_THAT(recorder.run({"--off-cpu", "--", chain}).err, HasSubstr("Time off the CPU is left out"));
}

TEST_F(SignalEngine, RefusesProgramsThatWouldNotLoadIt) {
  expect_refusal({"--", program_path("bfd_static")}, "it is statically linked");
  expect_refusal({"--", program_path("static_pie")}, "it is statically linked");
  expect_refusal({"--", program_path("musl_dynamic")}, "another libc");
  expect_refusal({"--", write_program("script", "#! " + program_path("bfd_static") + " -x\n")},
                 "its interpreter " + program_path("bfd_static") + " is statically linked");
  std::string narrow = contents_of(chain);
  narrow[EI_CLASS] = ELFCLASS32;
  expect_refusal({"--", write_program("narrow", narrow)}, "32-bit");
  recorder.launch().environment = {"PATH=/absent:" + program_path("")};
  expect_refusal({"--", "bfd_static"}, "it is statically linked");
}

TEST_F(SignalEngine, RefusesASetuidProgram) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  const std::string program = recorder.install("chain");
  ASSERT_EQ(chown(program.c_str(), 65534, 65534), 0);
  ASSERT_EQ(chmod(program.c_str(), 04755), 0);
  expect_refusal({"--", program}, "setuid");
}

TEST_F(SignalEngine, RefusesAllButACommand) {
  expect_refusal({"-p", std::to_string(getpid())}, "only a command");
  expect_refusal({"--cgroup", recorder.folder().path()}, "only a command");
  expect_refusal({"-a"}, "only a command");
}

TEST_F(SignalEngine, WorksFromAnInstalledTree) {
  const TempFolder prefix;
  output_of({CMAKE_COMMAND, "--install", build_path(""), "--prefix", prefix.path()});
  Words command = recorder.command({"--", "sh", "-c", "echo $LD_PRELOAD; " + chain});
  command[0] = prefix / "bin/unspool";
  EXPECT_THAT(output_of(command, recorder.launch()), HasSubstr(prefix.path()));
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_F(SignalEngine, TheSamplerLinksLibcAlone) {
  Words needed = split(output_of({"readelf", "-d", build_path("libunspool-sampler.so")}), '\n');
  std::erase_if(needed, [](const std::string& line) { return line.find("(NEEDED)") == std::string::npos; });
  EXPECT_THAT(needed, testing::ElementsAre(HasSubstr("libc.so")));
}

class Launcher : public SignalEngine, public testing::WithParamInterface<std::string> {};
class PacedLoop : public SignalEngine, public testing::WithParamInterface<std::string> {};
class Habit : public SignalEngine, public testing::WithParamInterface<std::string> {};

TEST_P(Launcher, IsFollowed) {
  const Finished finished = recorder.run({"--", program_path("launcher"), GetParam(), chain});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, Not(HasSubstr("Not sampled")));
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_P(Habit, IsUndisturbedAndSampled) {
  const Finished alone = run({program_path("habits"), GetParam()}, recorder.launch());
  const Finished sampled = recorder.run({"--", program_path("habits"), GetParam()});
  EXPECT_EQ(sampled.out, alone.out);
  EXPECT_EQ(sampled.status, alone.status < 0 ? 128 - alone.status : alone.status);
  const Recording recording = recorder.read();
  EXPECT_GT(samples_under(recording, from_main + ";" + GetParam() + ";work;spin"), 100U) << recording;
}

// Some 330 stacks give a share a standard error of at most 0.028. In step with the tick, one is wrong by 0.3 or more.
TEST_P(PacedLoop, HasItsTrueShares) {
  const Finished finished = recorder.run({"--", program_path("paced"), GetParam()});
  ASSERT_EQ(finished.status, 0) << finished;
  std::array<double, 3> used = {};
  std::istringstream(finished.out) >> used[0] >> used[1] >> used[2];
  const Recording recording = recorder.read();
  const std::array<std::string, 3> parts = {"first", "second", "third"};
  for (size_t part = 0; part < parts.size(); ++part) {
    const uint64_t samples = samples_under(recording, from_main + ";" + parts[part]);
    EXPECT_NEAR(static_cast<double>(samples) / static_cast<double>(recording.samples),
                used[part] / (used[0] + used[1] + used[2]), 0.14)
        << recording;
  }
  EXPECT_GT(samples_under(recording, from_main + ";third;getrandom*|__getrandom*|__GI___getrandom"), 0) << recording;
}

const auto by_value = [](const auto& test) { return test.param; };

INSTANTIATE_TEST_SUITE_P(SignalEngine, Launcher,
                         testing::Values("system", "popen", "posix_spawn", "posix_spawnp", "execve", "execvpe",
                                         "execle", "fexecve", "execv", "execvp", "execl", "execlp"),
                         by_value);
INSTANTIATE_TEST_SUITE_P(SignalEngine, PacedLoop, testing::Values("sleep", "condition", "timerfd"), by_value);
INSTANTIATE_TEST_SUITE_P(SignalEngine, Habit,
                         testing::Values("handles_every_signal", "profiles_itself", "blocks_every_signal", "sleeps",
                                         "closes_descriptors", "watches_errno", "cancels_threads",
                                         "starts_many_threads", "fills_its_address_space", "crashes", "is_killed"),
                         by_value);

}  // namespace
}  // namespace unspool::test
