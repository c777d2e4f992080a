// A hint must name the true cause, and a cure that the user has not tried already.

#include <gmock/gmock.h>

#include "cli/recorder.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Advice : public testing::Test {
 protected:
  // The first line that `record` says, under a command that changes its circumstances.
  std::string first_line(Words wrapper, const Words& arguments) {
    for (const std::string& word : recorder.command(arguments)) wrapper.push_back(word);
    return split(run(wrapper, recorder.launch()).err, '\n').at(0);
  }

  Recorder recorder{User::current, "auto"};
};

TEST_F(Advice, RootWithoutCapabilitiesIsNotToldToBecomeRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "not run by root";
  const Words dropped = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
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

TEST_F(Advice, AProgramThatSleepsIsSentToOffCpu) {
  EXPECT_THAT(recorder.run({"--", "sleep", "1"}).err, AllOf(HasSubstr("--off-cpu"), Not(HasSubstr("higher rate"))));
}

TEST_F(Advice, AProgramThatMostlySleepsIsToo) {
  EXPECT_THAT(recorder.run({"--", "sh", "-c", "i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done; sleep 2"}).err,
              HasSubstr("--off-cpu"));
}

}  // namespace
}  // namespace unspool::test
