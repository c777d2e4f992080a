// The guarantees that take a process of their own to test. The programs that do the work are in programs/.

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "harness/files.h"
#include "harness/process.h"
#include "library/figures.h"
#include "library/walks.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;

const auto within_stack_bound = AllOf(Gt(256), Le(2048));

// For the library as each compiler builds it.
class Safety : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { ASSERT_TRUE(std::filesystem::exists(folder() + "/libunspool.so.0")); }

  static std::string folder() { return build_path(GetParam() == "own" ? "." : "tests/library/" + GetParam() + "/lib"); }

  static Finished run_program(std::vector<std::string> command) {
    command[0] = local_program(command[0]);
    return run(command, {.environment = {"LD_LIBRARY_PATH=" + folder()}});
  }

  static Figures figures_of(const std::vector<std::string>& command) {
    const Finished finished = run_program(command);
    EXPECT_EQ(finished.status, 0) << finished;
    return figures_in(finished.out);
  }

  static void expect_to_survive(const std::string& damaged, int cut_short = 20) {
    const Figures figures = figures_of({"damage", damaged, "unspool", "1500"});
    EXPECT_EQ(figures.at("crashed") + figures.at("hung"), 0);
    EXPECT_GT(figures.at("cut_short"), cut_short);
    EXPECT_THAT(figures.at("stack_bytes"), within_stack_bound);
  }

  static Figures step_through(const std::string& work) {
    Figures figures = figures_of({"stepping", work});
    EXPECT_GT(figures.at("steps"), 50);
    EXPECT_EQ(figures.at("wrong"), 0);
    EXPECT_THAT(figures.at("stack_bytes"), within_stack_bound);
    return figures;
  }
};

TEST_P(Safety, SurvivesDamagedStacks) { expect_to_survive("stacks"); }
TEST_P(Safety, SurvivesDamagedTables) { expect_to_survive("tables"); }

// These functions are so plain that their code nearly always makes up for a lost row.
TEST_P(Safety, SurvivesDamagedSframe) { expect_to_survive("sframe", 5); }

TEST_P(Safety, FirstCallNeitherAllocatesNorLocksAndKeepsErrno) {
  EXPECT_THAT(figures_of({"first_call", "unspool"}).at("stack_bytes"), within_stack_bound);
}

TEST_P(Safety, WarmWalkMakesNoSystemCall) {
  for (const char* place : {"main", "thread", "forked"})
    EXPECT_EQ(run_program({"warm_walk", place}).status, 0) << place;
  EXPECT_EQ(run_program({"warm_walk", "cold"}).status, -SIGSYS);
}

TEST_P(Safety, WarmWalkOfAFiberMakesOneSystemCallUnlessItWasDeclared) {
  const Figures calls = figures_of({"system_calls"});
  EXPECT_EQ(
      calls,
      (Figures{
          {"deep_fiber", 1}, {"shallow_fiber", 1}, {"declared_fibers", 0}, {"generated_code", 0}, {"no_build_id", 0}}));
}

TEST_P(Safety, RightAtEveryInstructionOfOddFrames) { step_through("routes"); }
TEST_P(Safety, RightAtEveryInstructionOfLongjmp) { step_through("longjmp"); }
TEST_P(Safety, RightAtEveryInstructionOfLazyBinding) { EXPECT_GT(step_through("binding").at("in_loader"), 100); }
TEST_P(Safety, RightAtEveryInstructionOfDlopenAndDlclose) { EXPECT_GT(step_through("dlopen").at("in_loader"), 1000); }

TEST_P(Safety, StandsAStormOfSignals) {
  const Figures figures = figures_of({"storm"});
  for (const std::string work : {"malloc", "fork", "dlopen", "reopen", "walk"}) {
    EXPECT_EQ(figures.at(work + "_astray") + figures.at(work + "_landing"), 0) << work;
  }
  EXPECT_EQ(figures.at("throw_astray"), 0);
  EXPECT_LE(figures.at("throw_landing_pcs"), 16);  // the epilogue of the function that lands it
}

TEST_P(Safety, TakesBoundedMemory) {
  const Figures figures = figures_of({"footprint", folder() + "/libunspool.so.0"});
  EXPECT_THAT(figures.at("process"), AllOf(Gt(0), Le(1280 << 10)));
  EXPECT_EQ(figures.at("thread"), 0);
  EXPECT_EQ(figures.at("churn"), 0);
}

INSTANTIATE_TEST_SUITE_P(Built, Safety, testing::Values("own", "other_compiler"),
                         [](const auto& build) { return build.param; });

TEST(Code, OfAProgramWithSframeAloneGivesItsKnownPath) {
  const std::string program = local_program("sframe_path");
  ASSERT_THAT(output_of({"readelf", "-SlW", program}), testing::Not(testing::ContainsRegex("eh_frame|EH_FRAME")));
  EXPECT_EQ(output_of({program}), path_by_sframe);
}

TEST(Control, TheSameDamageCrashesGlibc) {
  for (const char* damaged : {"stacks", "tables"}) {
    const Figures figures = figures_in(run({local_program("damage"), damaged, "glibc", "200"}).out);
    EXPECT_GT(figures.at("crashed"), 10) << damaged;
  }
}

TEST(Control, GlibcSetsOffTheTripwires) {
  EXPECT_THAT(run({local_program("first_call"), "glibc"}).err, HasSubstr("a walk called"));
}

}  // namespace
}  // namespace unspool::test
