// Why threads wait, with `record --off-cpu`.

#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <sstream>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;

class Waits : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  const Recorder recorder{User::current, "bpf"};
};

TEST_F(Waits, TheSummaryNamesTheHolderOfAMutexInCxxAndRust) {
  for (const char* program : {"contended", "contended_rust"}) {
    EXPECT_THAT(
        recorder.run({"--off-cpu", "--", program_path(program)}).err,
        ContainsRegex("Contended locks\n[^\n]* of waiting for 0x[0-9a-f]+\n +waiter +[0-9.]+% +(contended::)?look_up\n"
                      "( +waiter[^\n]*\n)* +holder +[0-9.]+% +(contended::)?rebuild_index\n"));
  }
}

TEST_F(Waits, IdleThreadsHaveTheirSystemCallAndAreNoContention) {
  const std::string summary = recorder.run({"--off-cpu", "--", program_path("contended")}).err;
  EXPECT_THAT(summary, ContainsRegex("futex +await_work\n"));
  EXPECT_THAT(summary, ContainsRegex("clock_nanosleep +rebuild_index\n"));
  // They may contend for their mutex at the end, but not for the third of a second for which they were idle.
  EXPECT_THAT(summary, testing::Not(ContainsRegex(" s of waiting for [^\n]*\n +waiter +[0-9.]+% +await_work")));
  EXPECT_THAT(output_of({tool_path(), "report", "--event", "waker", "--by", "futex", "--format", "folded"},
                        {.folder = recorder.folder().path()}),
              ContainsRegex("futex=0x[0-9a-f]+;_start;[^\n]*;main;rebuild_index;"));
}

// A thread's time on a CPU, blocked and runnable adds up to the time that it has measured.
TEST_F(Waits, VeryManyShortWaitsAddUpAndHideNoLongOne) {
  const Finished finished = recorder.run({"--off-cpu", "-F", "1000", "--", program_path("contended"), "ping-pong"});
  double exchange_ms = 0;
  double stall_ms = 0;
  std::istringstream(finished.out) >> exchange_ms >> stall_ms;
  const auto milliseconds = [&](const std::string& event, const std::string& function) {
    return static_cast<double>(recorder.amounts(event)[function]) / 1e6;
  };
  const double waited_ms = milliseconds("off-cpu", "exchange") + milliseconds("runnable", "exchange");
  EXPECT_LT(waited_ms, exchange_ms + 3) << finished;
  EXPECT_GT(waited_ms + milliseconds("cpu-clock", ""), exchange_ms * 0.8) << finished;
  EXPECT_THAT(milliseconds("off-cpu", "rare_stall"), testing::AllOf(testing::Ge(197), testing::Le(stall_ms + 3)));
}

// Without -F, the timer slows down where threads switch this often.
TEST_F(Waits, SlowerTicksStillAddUpToTheCpuTime) {
  const Finished finished = recorder.run({"--off-cpu", "--", "taskset", "-c", std::to_string(sched_getcpu()), "perf",
                                          "bench", "sched", "pipe", "--loop", "60000"});
  ASSERT_EQ(finished.status, 0) << finished;
  std::map<std::string, uint64_t> cpu_ns = recorder.amounts("cpu-clock");
  EXPECT_LT(cpu_ns["[unsampled]"], cpu_ns[""] / 2) << finished;
}

// Two threads that never block share one CPU, so at any time one of them is ready to run.
TEST_F(Waits, TimeWithoutACpuIsRunnable) {
  for (const char* engine : {"bpf", "perf"}) {
    const Recorder with_engine(User::current, engine);
    const auto start = std::chrono::steady_clock::now();
    with_engine.record({"--off-cpu", "--", "taskset", "-c", std::to_string(sched_getcpu()), "sh", "-c",
                        "spin() { i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done; }; spin & spin"});
    const uint64_t cpu_ns = with_engine.amounts("cpu-clock")[""];
    EXPECT_LT(cpu_ns, (std::chrono::steady_clock::now() - start).count()) << engine;
    EXPECT_GT(with_engine.amounts("runnable")[""], cpu_ns / 2) << engine;
    EXPECT_LT(with_engine.amounts("off-cpu")[""], cpu_ns / 2) << engine;
  }
}

}  // namespace
}  // namespace unspool::test
