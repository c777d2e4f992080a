// Threads, children and mappings that change, recorded by root and by an ordinary user.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

const std::vector<CallPath> thread_paths = {{"threads", from_main, "main_work;spin"},
                                            {"red", from_clone + ";red_thread", "red_work;spin"},
                                            {"green", from_clone + ";green_thread", "green_work;spin"}};

struct Setting {
  const char* name;
  User user;
  const char* engine;
};

class Processes : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    if (GetParam().user == User::current && geteuid() != 0) GTEST_SKIP() << "not run by root";
    // Above level 2, some kernels refuse ordinary users altogether. Then the refusal is all there is to test.
    if (GetParam().user == User::ordinary && std::stoi(contents_of("/proc/sys/kernel/perf_event_paranoid")) > 2) {
      const Finished attempt = recorder.run({"-o", "attempt.db", "--", "true"});
      if (attempt.status == 0) return;
      ASSERT_THAT(attempt.err, HasSubstr("perf_event_paranoid"));
      GTEST_SKIP() << "perf_event_paranoid forbids ordinary users to profile";
    }
  }

  Process start_target(const Words& command) { return Process(command, recorder.launch()); }

  void replace(const std::string& program) { std::filesystem::rename(recorder.install("tiny_clang"), program); }

  // Records `chain`, and changes its file between its start and its work.
  Recording record_while(const std::function<void(const std::string&)>& change) {
    const std::string program = recorder.install("chain");
    Process process = recorder.start({"--", program, "stepped"});
    process.await_output("ready");
    change(program);
    process.send("\n\n");
    const Finished finished = process.finish();
    EXPECT_EQ(finished.status, 0) << finished;
    return recorder.read();
  }

  Recording attach_after(const std::function<void(const std::string&)>& change) {
    const std::string program = recorder.install("chain");
    Process target = start_target({program, "endless"});
    target.await_output("ready");
    change(program);
    return recorder.record({"-p", std::to_string(target.pid()), "-d", "1s"});
  }

  Recorder recorder{GetParam().user, GetParam().engine};
};

void remove_file(const std::string& path) { ASSERT_TRUE(std::filesystem::remove(path)); }

TEST_P(Processes, SeveralAreRecordedUntilTheLastEndsAndHaveTheirCommandLines) {
  const std::string work =
      "echo ready; read go; i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; echo done; read end";
  Process first = start_target({"sh", "-c", work, "first"});
  Process second = start_target({"sh", "-c", "echo ready; read go; exec sh -c \"$0\" second", work});
  first.await_output("ready");
  second.await_output("ready");
  Process recording = recorder.start({"-p", std::to_string(first.pid()) + "," + std::to_string(second.pid())});
  const auto report = [&] {
    return run({tool_path(), "report", "--by", "process", recorder.folder() / "unspool.db"}).out;
  };
  recording.await([&] { return !report().empty(); });
  for (const auto& [target, name] : {std::pair(&first, " first\n"), {&second, " second\n"}}) {
    target->send(target == &first ? "\n" : "\n\n");
    target->await_output("done");
    const std::string line = std::to_string(target->pid()) + " sh -c " + work + name;
    recording.await([&] { return report().find(line) != std::string::npos; });
    target->finish();
  }
  EXPECT_EQ(recording.finish().status, 0);
}

TEST_P(Processes, Threads) {
  EXPECT_TRUE(shows_exactly(recorder.record({"--", recorder.install("threads")}), thread_paths));
}

TEST_P(Processes, Fork) {
  EXPECT_TRUE(shows_exactly(recorder.record({"--", recorder.install("family"), "fork"}),
                            {{"family", from_main, "parent_work;spin"}, {"family", from_main, "child_work;spin"}}));
}

// Neither program is position-independent, so the second takes the addresses of the first.
TEST_P(Processes, Exec) {
  const Recording recording =
      recorder.record({"--", recorder.install("family"), "exec", recorder.install("bfd_fixed")});
  EXPECT_TRUE(shows_exactly(recording, {{"family", from_main, "parent_work;spin"}, chain_path("bfd_fixed")}));
}

TEST_P(Processes, ChildrenOfAShell) {
  const std::string script = recorder.install("chain") + " | " + recorder.install("lld_static");
  EXPECT_TRUE(
      shows_exactly(recorder.record({"--", "sh", "-c", script}), {chain_path("chain"), chain_path("lld_static")}));
}

TEST_P(Processes, LibraryLoadedWhereAnotherWas) {
  const Finished finished = recorder.run(
      {"--", recorder.install("plugins"), recorder.install("first_plugin.so"), recorder.install("second_plugin.so")});
  ASSERT_EQ(finished.status, 0) << finished;
  const Words addresses = split(finished.out, '\n');
  ASSERT_EQ(addresses.at(0), addresses.at(1));
  EXPECT_TRUE(shows_exactly(recorder.read(), {{"plugins", from_main, "visit_first;first_plugin;spin"},
                                              {"plugins", from_main, "visit_second;second_plugin;spin"}}));
}

TEST_P(Processes, ProgramThatMakesSystemCalls) {
  const Recording recording = recorder.record({"--", recorder.install("services"), "kernel"});
  EXPECT_TRUE(shows_exactly(recording, {{"services", from_main, "read_zeros;spin|read|__read|__libc_read"}}));
}

TEST_P(Processes, ProgramDeletedWhileRunning) {
  EXPECT_TRUE(shows_exactly(record_while(remove_file), {chain_path("chain")}));
}

TEST_P(Processes, ProgramReplacedWhileRunning) {
  EXPECT_TRUE(shows_exactly(record_while([&](const std::string& path) { replace(path); }), {chain_path("chain")}));
}

TEST_P(Processes, AttachToADeletedProgram) {
  EXPECT_TRUE(shows_exactly(attach_after(remove_file), {chain_path("chain")}));
}

TEST_P(Processes, AttachToAReplacedProgram) {
  EXPECT_TRUE(shows_exactly(attach_after([&](const std::string& path) { replace(path); }), {chain_path("chain")}));
}

TEST_P(Processes, AttachSeesEveryThreadAndLeavesThemRunning) {
  Process target = start_target({recorder.install("threads"), "endless"});
  target.await_output("ready");
  EXPECT_TRUE(shows_exactly(recorder.record({"-p", std::to_string(target.pid()), "-d", "1s"}), thread_paths));
  target.signal(SIGUSR1);
  EXPECT_EQ(target.finish().status, -SIGUSR1);
}

TEST_P(Processes, AttachEndsWithTheProcess) {
  Process target = start_target({recorder.install("chain"), "endless"});
  target.await_output("ready");
  Process process = recorder.start({"-p", std::to_string(target.pid())});
  recorder.await_samples(process);
  target.signal(SIGKILL);
  const Finished finished = process.finish();
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_P(Processes, InterruptEndsAnAttachAndSparesTheProcess) {
  Process target = start_target({recorder.install("chain"), "endless"});
  target.await_output("ready");
  Process process = recorder.start({"-p", std::to_string(target.pid())});
  recorder.await_samples(process);
  process.signal(SIGINT);
  const Finished finished = process.finish();
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
  target.signal(SIGUSR1);
  EXPECT_EQ(target.finish().status, -SIGUSR1);
}

INSTANTIATE_TEST_SUITE_P(As, Processes,
                         testing::Values(Setting{"root", User::current, "perf"},
                                         Setting{"user", User::ordinary, "perf"}, Setting{"bpf", User::current, "bpf"}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace unspool::test
