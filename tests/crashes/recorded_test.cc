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

TEST(CrashWithoutBpf, HasItsSignalAndSaysWhyItHasNoStack) {
  const std::string crasher = build_path("tests/crashes/crasher");
  const TempFolder folder;
  for (const std::string option : {"--engine=signal", "--heap"}) {
    const Finished finished = run({tool_path(), "record", option, "--", crasher, "abort"}, {.folder = folder.path()});
    EXPECT_EQ(finished.status, 128 + SIGABRT);
    EXPECT_THAT(finished.err,
                ContainsRegex("Crash: SIGABRT in process [0-9]+ \\(crasher\\)\n  \\[no stack: only the bpf"));
  }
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
