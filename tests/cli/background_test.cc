// Commands that leave processes running, and threads that are already waiting when the tool comes.

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Background : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "bpf" && geteuid() != 0) GTEST_SKIP() << "not run by root";
  }

  Recorder recorder{User::current, GetParam()};
};

TEST_P(Background, ADaemonIsRecordedToItsEnd) {
  for (const char* forks : {"1", "2"}) {
    const Finished finished = recorder.run({"--", program_path("daemon"), forks});
    EXPECT_EQ(finished.status, 7);
    EXPECT_THAT(finished.err, AllOf(HasSubstr("goes on in the background"), Not(HasSubstr("left processes"))));
    EXPECT_GT(samples_under(recorder.read(), from_main + ";serve"), 100) << finished;
  }
}

TEST_P(Background, AShellsJobIsRecordedOnlyWithADuration) {
  const Finished finished = recorder.run({"--", "sh", "-c", "(exec >&- 2>&-; sleep 1000; :) & exit 3"});
  EXPECT_EQ(finished.status, 3);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("left processes running in the background"), HasSubstr("With -d TIME")));

  const Recording recording = recorder.record({"-d", "100s", "--", "sh", "-c", program_path("chain") + " &"});
  EXPECT_GT(samples_under(recording, from_main + ";outer;middle"), 100) << recording;
}

INSTANTIATE_TEST_SUITE_P(On, Background, testing::Values("bpf", "perf", "signal"),
                         [](const auto& test) { return test.param; });

class AlreadyWaiting : public testing::Test {
 protected:
  void SetUp() override {
    target.await_output("ready");
    target.await([&] {
      const std::filesystem::directory_iterator threads("/proc/" + pid + "/task");
      return std::count_if(begin(threads), end(threads), [](const std::filesystem::path& thread) {
               return contents_of(thread / "syscall").starts_with(std::to_string(SYS_epoll_wait) + " ");
             }) == 3;
    });
  }

  void TearDown() override {
    target.signal(SIGTERM);
    EXPECT_EQ(target.finish().status, -SIGTERM);
  }

  Process target{{program_path("waiting")}};
  const std::string pid = std::to_string(target.pid());
};

TEST_F(AlreadyWaiting, ThreadsWithFramePointersKeepTheirStacks) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  for (const char* engine : {"bpf", "perf"}) {
    const Recording recording = Recorder(User::current, engine).record({"--off-cpu", "-p", pid, "-d", "200ms"});
    EXPECT_EQ(recording.complete, recording.samples) << recording;
    for (const char* path : {";plain;fixed_frame", ";varying;varying_frame", ";large;fixed_frame"}) {
      EXPECT_GT(samples_under(recording, from_clone + path + ";epoll_wait*;[off-cpu]"), 150) << recording;
    }
  }
}

TEST_F(AlreadyWaiting, StackShowsThemWithoutWakingThem) {
  const Words switches = {"sh", "-c", "grep ^voluntary_ctxt /proc/" + pid + "/task/*/status | grep -v task/" + pid};
  const std::string before = output_of(switches);
  EXPECT_THAT(output_of({tool_path(), "stack", pid}),
              AllOf(HasSubstr(" plain "), HasSubstr(" varying "), HasSubstr(" large "), Not(HasSubstr("incomplete"))));
  EXPECT_EQ(output_of(switches), before);
}

}  // namespace
}  // namespace unspool::test
