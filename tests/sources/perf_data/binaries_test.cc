#include <gmock/gmock.h>

#include "sources/perf_data/pipe_records.h"
#include "sources/perf_data/reading.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The program `app` is recorded, and then replaced by another build of the same source.
class Binaries : public testing::Test {
 protected:
  void record(const std::string& options) {
    home.copy(program_path("chain"), "app");
    home.record("--call-graph dwarf " + options + " ./app");
  }

  void rebuild() { ASSERT_EQ(home.shell("rm app; cp " + program_path("lld_pie") + " app").status, 0); }

  void make_sysroot() {
    ASSERT_EQ(home.shell("mkdir -p root$PWD; cp " + program_path("chain") + " root$PWD/app").status, 0);
  }

  static void expect_right(const Report& report) {
    EXPECT_GT(report.samples_through(chain_calls), report.samples() / 2) << report;
  }

  static void expect_refused(const Report& report, const std::string& reason) {
    EXPECT_EQ(report.status, 0);
    EXPECT_THAT(report.out, AllOf(HasSubstr("app+0x"), Not(HasSubstr("spin;")), Not(HasSubstr(";spin"))));
    EXPECT_THAT(report.err, AllOf(HasSubstr(reason), HasSubstr("/app"), HasSubstr("--sysroot")));
  }

  Home home;
};

TEST_F(Binaries, ComeFromPerfsCache) {
  record("");
  rebuild();
  const Report report = home.report("perf.data");
  expect_right(report);
  EXPECT_THAT(report.err, Not(HasSubstr("/app")));

  ASSERT_EQ(home.shell("mv .debug elsewhere").status, 0);
  expect_refused(home.report("perf.data"), "another build id");
  EXPECT_EQ(home.shell("PERF_BUILDID_DIR=elsewhere \"$0\" report --format folded perf.data").out, report.out);
}

TEST_F(Binaries, OfAnotherBuildAreNeverUsed) {
  for (const char* options : {"-N", "--buildid-mmap"}) {
    SCOPED_TRACE(options);
    record(options);
    rebuild();
    expect_refused(home.report("perf.data"), "another build id");
    make_sysroot();
    expect_right(home.report("--sysroot root perf.data"));
    ASSERT_EQ(home.shell("mv app root$PWD/app").status, 0);
    expect_refused(home.report("--sysroot root perf.data"), "another build id");
    expect_refused(home.report("perf.data"), "Not found");
  }
}

TEST_F(Binaries, WithNoRecordedIdAreTrustedOnlyIfUnchanged) {
  record("--no-buildid");
  const Report unchanged = home.report("perf.data");
  expect_right(unchanged);
  EXPECT_THAT(unchanged.err, Not(HasSubstr("/app")));

  ASSERT_EQ(home.shell("touch -d '1 minute' app").status, 0);
  expect_refused(home.report("perf.data"), "newer");

  make_sysroot();
  const Report copied = home.report("--sysroot root perf.data");
  expect_right(copied);
  EXPECT_THAT(copied.err, AllOf(HasSubstr("unchecked"), HasSubstr("/app")));
}

// perf reads build ids as it ends, and so gives both programs that of the second.
TEST_F(Binaries, ThatWereReplacedDuringTheRecordingAreNamed) {
  home.copy(program_path("chain"), "app");
  home.copy(program_path("lld_pie"), "next");
  home.record("-N --call-graph dwarf sh -c './app; mv next app; ./app'");
  EXPECT_THAT(home.report("perf.data").err, AllOf(HasSubstr("more than one file"), HasSubstr("/app")));
}

TEST_F(Binaries, OptionsThatCannotApplyAreRefused) {
  home.write("perf.data", piped::start() + piped::sample(1));
  EXPECT_THAT(home.report("--sysroot nowhere perf.data").err, HasSubstr("not a folder"));
  ASSERT_EQ(home.shell("\"$0\" convert perf.data -o a.db").status, 0);
  EXPECT_THAT(home.report("--unwind sframe a.db").err, HasSubstr("already unwound"));
  EXPECT_THAT(home.shell("\"$0\" convert a.db -o b.db").err, HasSubstr("not a perf.data"));
}

}  // namespace
}  // namespace unspool::test
