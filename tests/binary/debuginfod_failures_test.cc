// A debuginfod server that fails has not said that a file is absent.

#include "harness/server.h"
#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class FailingDebuginfod : public Workshop {
 protected:
  FailingDebuginfod() {
    build_stripped();
    record("--no-symbols");
    shell("mv app.debug hidden");
    launch_.environment[0] += server_.url();
  }

  // With the same cache as before.
  void expect_names_once_it_recovers() {
    server_.answer(200, contents_of(folder_ / "hidden"));
    shell("unspool symbolize");
    EXPECT_EQ(commonest_path(), with_inlined_calls);
  }

  CannedServer server_;
};

class WithStatus : public FailingDebuginfod, public testing::WithParamInterface<int> {};

TEST_P(WithStatus, IsSaidAndNotRemembered) {
  server_.answer(GetParam(), "");
  const Finished finished = shell("unspool symbolize");
  EXPECT_THAT(warnings_of(finished),
              ElementsAre(HasSubstr(server_.url() + ": it answers with status " + std::to_string(GetParam()))));
  EXPECT_THAT(finished.err, HasSubstr("debuginfod failed    " + folder_ / "app"));
  EXPECT_EQ(finished.err.find("credentials") != std::string::npos, GetParam() == 401 || GetParam() == 403);
  expect_names_once_it_recovers();
}

INSTANTIATE_TEST_SUITE_P(Debuginfod, WithStatus, testing::Values(401, 403, 429, 503),
                         testing::PrintToStringParamName());

TEST_F(FailingDebuginfod, NoSuchFileIsNoFailureAndIsRemembered) {
  server_.answer(404, "");
  launch_.environment[0] += " file://" + folder_.path();
  const Finished finished = shell("unspool symbolize");
  EXPECT_THAT(warnings_of(finished), IsEmpty());
  EXPECT_THAT(finished.err, Not(HasSubstr("set DEBUGINFOD_URLS")));
  const int requests = server_.requests();
  shell("unspool symbolize");
  EXPECT_EQ(server_.requests(), requests);
}

TEST_F(FailingDebuginfod, ALoginPageIsNotKeptAsTheFile) {
  server_.answer(200, "<html>Please log in</html>");
  EXPECT_THAT(warnings_of(shell("unspool symbolize")), Contains(HasSubstr("its copy of app is damaged")));
  expect_names_once_it_recovers();
}

TEST_F(FailingDebuginfod, AnotherServersNoSuchFileDoesNotHideIt) {
  CannedServer other;
  other.answer(404, "");
  server_.answer(503, "");
  launch_.environment[0] = "DEBUGINFOD_URLS=http://me:secret@" + server_.url().substr(7) + " " + other.url();
  EXPECT_THAT(warnings_of(shell("unspool symbolize")),
              ElementsAre(AllOf(HasSubstr("503"), Not(HasSubstr(other.url())), Not(HasSubstr("secret")))));
  expect_names_once_it_recovers();
}

TEST_F(FailingDebuginfod, AFailedHandshakeIsSaidAndNotRemembered) {
  const std::string plain = std::exchange(launch_.environment[0], "DEBUGINFOD_URLS=https" + server_.url().substr(4));
  EXPECT_THAT(warnings_of(shell("unspool symbolize")), ElementsAre(HasSubstr("is not asked again")));
  launch_.environment[0] = plain;
  expect_names_once_it_recovers();
}

}  // namespace
}  // namespace unspool::test
