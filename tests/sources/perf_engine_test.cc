#include <gtest/gtest.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "sources/engine.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::sources {
namespace {

// Each new name is a record in the ring buffer that also carries mappings.
class RenamingChild : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_GE(pid_ = fork(), 0);
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) prctl(PR_SET_NAME, "busy");
  }

  void TearDown() override {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  pid_t pid_ = 0;
};

TEST_F(RenamingChild, AnAgentLearnsThatMappingsMayHaveBeenLost) {
  std::unique_ptr<Engine> engine;
  try {
    engine = start_perf_engine({Scope::Kind::process, {pid_}}, {.frequency_hz = 99, .is_continuous = true});
  } catch (const Failure& refusal) {
    GTEST_SKIP() << refusal.what();
  }
  // A loss is reported on the CPU where it happened.
  cpu_set_t one_cpu = {};
  CPU_SET(sched_getcpu(), &one_cpu);
  ASSERT_EQ(sched_setaffinity(pid_, sizeof one_cpu, &one_cpu), 0);
  clockid_t childs_clock = 0;
  ASSERT_EQ(clock_getcpuclockid(pid_, &childs_clock), 0);
  const auto let_run = [&](uint64_t cpu_ns) {
    for (const uint64_t end_ns = now_ns(childs_clock) + cpu_ns; now_ns(childs_clock) < end_ns;) usleep(1000);
  };
  std::vector<Event> events;
  let_run(500 * millisecond);
  engine->drain(events);
  let_run(50 * millisecond);  // the kernel reports a loss with its next record
  engine->drain(events);

  profile::Run run;
  engine->describe(run);
  ASSERT_TRUE(std::ranges::any_of(run.notes,
                                  [](const std::string& note) { return note.find("were lost") != std::string::npos; }));
  EXPECT_TRUE(
      std::ranges::any_of(events, [](const Event& event) { return std::holds_alternative<CoverageGap>(event.what); }));
}

}  // namespace
}  // namespace unspool::sources
