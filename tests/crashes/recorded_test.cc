// What `record` and `trace` say when their command dies of a fault.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "cli/recorder.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* planted_path =
    "planted::inner[^\n]*crasher.cc:[0-9]+\n[^\n]*planted::inlined[^\n]*\\(inlined\\)[^\n]*\n[^\n]*planted::outer";

class CrashUnderBpf : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "the bpf engine needs root";
  }

  Finished record(const std::string& mode) const { return recorder_.run({"--", crasher_, mode}); }

  const std::string crasher_ = build_path("tests/crashes/crasher");
  const Recorder recorder_{User::current, "bpf"};
};

TEST_F(CrashUnderBpf, HasItsSignalAndStackInTheSummaryAndTheRecording) {
  const Finished finished = record("write");
  EXPECT_EQ(finished.status, 128 + SIGSEGV);
  const auto report = [&](const Words& options) {
    Words command = {tool_path(), "report", recorder_.folder() / "unspool.db"};
    command.insert(command.end(), options.begin(), options.end());
    return output_of(command);
  };
  for (const std::string& summary : {finished.err, report({"--format", "summary"})}) {
    EXPECT_THAT(summary,
                ContainsRegex("Crash: SIGSEGV \\(SEGV_MAPERR\\) at address 0x10 in thread [0-9]+ \\(crasher\\)"));
    EXPECT_THAT(summary, ContainsRegex(std::string("#0 +") + planted_path + "[^\n]*\n[^\n]* main "));
  }
  EXPECT_THAT(report({"--format", "folded", "--event", "crash"}), ContainsRegex(";main;.*;planted::inner[^;]* 1\n$"));
}

TEST_F(CrashUnderBpf, IsSeenForEachSignal) {
  const Finished finished = recorder_.run(
      {"--", "sh", "-c", "for mode in abort BUS ILL FPE TRAP SYS TERM; do \"$0\" $mode; done; true", crasher_});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("Crash: SIGABRT in thread"));
  EXPECT_THAT(finished.err, HasSubstr("Other crashes: 3."));
  const std::string signals = output_of({tool_path(), "report", "--event", "crash", "--by", "signal", "--format",
                                         "folded", recorder_.folder() / "unspool.db"});
  for (const std::string name : {"SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS"})
    EXPECT_THAT(signals, ContainsRegex(name + "[^\n]*;main;planted::outer[^\n]*;planted::inner"));
}

TEST_F(CrashUnderBpf, HasTheCallersOfANullPointer) {
  EXPECT_THAT(record("null_call").err, ContainsRegex(std::string("#1 +") + planted_path));
}

TEST_F(CrashUnderBpf, HasTheTopOfAStackThatOverflowed) {
  EXPECT_THAT(record("overflow").err, ContainsRegex("#39 +planted::descend[^\n]*\n  \\.\\.\\. [0-9]+ frames left out"));
}

TEST_F(CrashUnderBpf, CountsOnceForThreadsThatCrashTogether) {
  EXPECT_THAT(record("threads").err, ContainsRegex(planted_path));
  EXPECT_EQ(recorder_.amounts("crash").at(""), 1);
}

TEST_F(CrashUnderBpf, IsMergedForChildrenThatCrashAlike) {
  const Finished finished = record("children");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, ContainsRegex(std::string(", and 2 more like it\n  #0 +") + planted_path));
}

TEST_F(CrashUnderBpf, IsOnlyAFaultThatNoHandlerTakes) {
  const Finished handled = record("handled");
  EXPECT_EQ(handled.status, 0);
  EXPECT_THAT(handled.err, Not(HasSubstr("Crash:")));
  EXPECT_THAT(record("handled_once").err, ContainsRegex(std::string("#0 +") + planted_path));
}

TEST_F(CrashUnderBpf, OfAnotherProcessIsNotKept) {
  Process recording = recorder_.start({"--", crasher_, "wait"});
  recording.await_output("ready");
  EXPECT_EQ(run({crasher_, "write"}).status, -SIGSEGV);
  const Finished finished = recording.finish();
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, Not(HasSubstr("Crash")));
}

TEST_F(CrashUnderBpf, HasItsStackInATrace) {
  const Finished finished =
      Recorder(User::current, "bpf", "trace").run({"-f", "planted::outer", "--", crasher_, "write"});
  EXPECT_EQ(finished.status, 128 + SIGSEGV);
  EXPECT_THAT(finished.err, Not(HasSubstr("within the slow calls")));
  EXPECT_THAT(finished.err, ContainsRegex(std::string("Crash: SIGSEGV[^\n]*\n  #0 +") + planted_path));
}

// The script crashes once its samples show that the recorder has read the interpreter.
TEST_F(CrashUnderBpf, HasPythonFrames) {
  const std::string script = recorder_.folder().write("crash.py", R"(import ctypes, resource, select
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def inner(): ctypes.string_at(16)
def outer(): inner()
while not select.select([0], [], [], 0)[0]: pass
outer()
)");
  Process recording = recorder_.start({"--", "/usr/bin/python3", script});
  recorder_.await_samples(recording);
  EXPECT_THAT(recording.finish().err, ContainsRegex(" inner [^\n]*crash.py:3\n[^\n]* outer [^\n]*crash.py:4\n"));
}

class CrashUnderPreload : public testing::TestWithParam<std::string> {
 protected:
  Finished record_command(const Words& words) const {
    Words command = {tool_path(), "record", GetParam(), "--"};
    command.insert(command.end(), words.begin(), words.end());
    return run(command, {.folder = folder_.path()});
  }

  Finished record(const std::string& mode) const { return record_command({crasher_, mode}); }

  const std::string crasher_ = build_path("tests/crashes/crasher");
  const TempFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(Samplers, CrashUnderPreload, testing::Values("--engine=signal", "--heap"),
                         [](const auto& test) { return test.param == "--heap" ? "heap" : "signal"; });

TEST_P(CrashUnderPreload, HasItsSignalAndStack) {
  for (const std::string mode : {"write", "handled_once"}) {
    const Finished finished = record(mode);
    EXPECT_EQ(finished.status, 128 + SIGSEGV);
    EXPECT_THAT(finished.err,
                ContainsRegex(std::string("Crash: SIGSEGV \\(SEGV_MAPERR\\) at address 0x10 in thread [^\n]*\n  #0 +") +
                              planted_path));
  }
  EXPECT_THAT(record("null_call").err, ContainsRegex(std::string("#0 +\\[unknown\\][^\n]*\n  #1 +") + planted_path));
}

TEST_P(CrashUnderPreload, KeepsTheStatusOfEachSignal) {
  const Words command = {
      "sh", "-c", "for mode in abort BUS ILL FPE TRAP SYS queued overflow; do \"$0\" $mode; echo $?; done", crasher_};
  EXPECT_EQ(record_command(command).out, run(command).out);
  const std::string signals = output_of(
      {tool_path(), "report", "--event", "crash", "--by", "signal", "--format", "folded", folder_ / "unspool.db"});
  for (const std::string name : {"SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS", "SIGSEGV"})
    EXPECT_THAT(signals, ContainsRegex(name + "[^\n]*;main;planted::outer[^\n]*;planted::inner"));
}

TEST_P(CrashUnderPreload, LeavesTheProgramItsActions) {
  const Finished alone = run({crasher_, "actions"});
  ASSERT_THAT(alone.out, HasSubstr("own"));
  const Finished finished = record("actions");
  EXPECT_EQ(finished.out, alone.out);
  EXPECT_THAT(finished.err, ContainsRegex(std::string("#0 +") + planted_path));
}

TEST_P(CrashUnderPreload, IsNeitherAHandledFaultNorThatOfAVforkedChild) {
  for (const std::string mode : {"handled", "vfork"}) {
    const Finished finished = record(mode);
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.err, Not(HasSubstr("Crash:")));
  }
}

TEST_P(CrashUnderPreload, IsSeenInThreadsAndChildren) {
  const Finished threads = record("threads");
  EXPECT_EQ(threads.status, 128 + SIGSEGV);
  EXPECT_THAT(threads.err, ContainsRegex(std::string("of process [0-9]+\n  #0 +") + planted_path));
  EXPECT_THAT(record("children").err, ContainsRegex(std::string(", and 2 more like it\n  #0 +") + planted_path));
}

TEST_P(CrashUnderPreload, HasTheStackOfAnOverflowOnlyWithASignalStack) {
  const Finished finished = record("overflow");
  EXPECT_EQ(finished.status, 128 + SIGSEGV);
  EXPECT_THAT(finished.err, ContainsRegex(GetParam() == "--heap" ? "Crash: SIGSEGV in process [^\n]*\n  \\[no stack"
                                                                 : "#39 +planted::descend"));
}

TEST_P(CrashUnderPreload, HasPythonFrames) {
  const std::string script = folder_.write("crash.py", R"(import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def inner(): ctypes.string_at(16)
def outer(): inner()
outer()
)");
  EXPECT_THAT(record_command({"/usr/bin/python3", script}).err,
              ContainsRegex(" inner [^\n]*crash.py:3\n[^\n]* outer [^\n]*crash.py:4\n"));
}

TEST(CrashWithoutBpf, IsNeitherAnExitStatusNorAnotherSignal) {
  for (const auto& [mode, status] : {std::pair("exit", 128 + SIGSEGV), std::pair("TERM", 128 + SIGTERM)}) {
    const Finished finished = Recorder(User::current, "signal").run({"--", build_path("tests/crashes/crasher"), mode});
    EXPECT_EQ(finished.status, status);
    EXPECT_THAT(finished.err, Not(HasSubstr("Crash")));
  }
}

}  // namespace
}  // namespace unspool::test
