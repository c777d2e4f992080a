// A hint must name the true cause, and a cure that the user has not tried already.

#include <gmock/gmock.h>

#include "cli/recorder.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Advice : public testing::Test {
 protected:
  // What `record` says, under a command that changes its circumstances.
  std::string output_under(Words wrapper, const Words& arguments) {
    for (const std::string& word : recorder.command(arguments)) wrapper.push_back(word);
    return run(wrapper, recorder.launch()).err;
  }
  std::string first_line(const Words& wrapper, const Words& arguments) {
    return split(output_under(wrapper, arguments), '\n').at(0);
  }

  Recorder recorder{User::current, "auto"};
};

TEST_F(Advice, RootWithoutCapabilitiesIsNotToldToBecomeRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  const Words dropped = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  EXPECT_THAT(output_under(dropped, {"--", "true"}), Not(ContainsRegex("Note: [^\n]*root")));
  EXPECT_THAT(first_line(dropped, {"--", "true"}), AllOf(HasSubstr("CAP_"), Not(HasSubstr("root"))));
  EXPECT_THAT(first_line(dropped, {"--cgroup", recorder.folder().path()}), Not(HasSubstr("root")));
}

TEST_F(Advice, RootUnderAFilterIsToldOfTheFilter) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  EXPECT_THAT(first_line({program_path("refuse_perf"), std::to_string(EPERM)}, {"--", "true"}),
              AllOf(HasSubstr("signal engine"), HasSubstr("seccomp"), Not(HasSubstr("root")), Not(HasSubstr("CAP_"))));
}

TEST_F(Advice, RootOfAUserNamespaceIsToldOfTheNamespace) {
  const Words inside = {"unshare", "--map-root-user"};
  if (run({inside[0], inside[1], "true"}).status != 0) GTEST_SKIP() << "a user namespace is refused";
  EXPECT_THAT(first_line(inside, {"--", "true"}), HasSubstr("outside this user namespace"));
}

TEST_F(Advice, StackNamesTheDebuggerThatIsInItsWay) {
  Process debugger({"python3", "-c", R"(import ctypes, os
if os.fork() == 0:
    ctypes.CDLL(None).ptrace(0, 0, 0, 0)
    print(os.getpid(), file=open("pid", "w"), flush=True)
    print("traced", flush=True)
    while True: pass
os.wait())"},
                   recorder.launch());
  debugger.await_output("traced");
  const Finished finished = run({program_path("refuse_perf"), std::to_string(EPERM), tool_path(), "stack",
                                 split(contents_of(recorder.folder() / "pid"), '\n').at(0)});
  EXPECT_THAT(finished.out + finished.err, HasSubstr("detach its debugger, " + std::to_string(debugger.pid())));
}

TEST_F(Advice, AProgramThatSleepsIsSentToOffCpu) {
  EXPECT_THAT(recorder.run({"--", "sleep", "1"}).err, AllOf(HasSubstr("--off-cpu"), Not(HasSubstr("higher rate"))));
}

TEST_F(Advice, AProgramThatMostlySleepsIsToo) {
  EXPECT_THAT(recorder.run({"--", "sh", "-c", "i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done; sleep 2"}).err,
              HasSubstr("--off-cpu"));
}

}  // namespace
}  // namespace unspool::test
