// The library on the other architectures, under qemu-user; emulated/ builds what runs there. Two programs are left out:
// `stepping` needs the trap flag of x86-64, and `footprint` would measure the emulator's memory.

#include <gmock/gmock.h>

#include "harness/files.h"
#include "harness/process.h"
#include "library/figures.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;
using testing::Not;
using Words = std::vector<std::string>;

const auto within_stack_bound = AllOf(Gt(256), Le(2560));

class Emulated : public testing::TestWithParam<std::string> {
 protected:
  static bool is_aarch64() { return GetParam() != "riscv64"; }
  static std::string built(const std::string& file) { return build_path("tests/library/" + GetParam() + "/" + file); }

  static Finished emulate(Words command, const Words& options = {}) {
    Words emulator = is_aarch64() ? Words{"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,pauth-impdef=on"}
                                  : Words{"qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"};
    command[0] = built("programs/" + command[0]);
    emulator.insert(emulator.end(), options.begin(), options.end());
    emulator.insert(emulator.end(), command.begin(), command.end());
    return run(emulator);
  }

  static std::string output(const Words& command, const Words& options = {}) {
    const Finished finished = emulate(command, options);
    EXPECT_EQ(finished.status, 0) << command[0] << finished;
    return finished.out;
  }

  static void expect_to_survive(const std::string& damaged, int cut_short) {
    const Figures figures = figures_in(output({"damage", damaged, "unspool", "30"}));
    EXPECT_EQ(figures.at("crashed") + figures.at("hung"), 0);
    EXPECT_GE(figures.at("cut_short"), cut_short);
    EXPECT_THAT(figures.at("stack_bytes"), within_stack_bound);
  }
};

class EmulatedAArch64 : public Emulated {};

TEST_P(Emulated, PassesTheTestsOfAgreementCodeAndStacks) {
  EXPECT_THAT(output({"in_process", "--gtest_brief=1"}), testing::ContainsRegex("PASSED  . [34][0-9] tests"));
}

TEST_P(Emulated, GivesKnownPathsWithAndWithoutTables) {
  for (const std::string program : {"with_tables", "with_records", "with_nothing"}) {
    const Figures passed = figures_in(output({program}));
    EXPECT_THAT(passed.at("stack_bytes"), within_stack_bound);
    EXPECT_EQ(passed.contains("sve"), is_aarch64() && program == "with_tables");
    EXPECT_EQ(passed.contains("signed"), GetParam() == "aarch64_protected");
  }
}

TEST_P(Emulated, WorksInAStaticProgram) { EXPECT_EQ(output({"static_client"}), "right\n"); }
TEST_P(Emulated, SurvivesDamagedStacks) { expect_to_survive("stacks", 5); }
TEST_P(Emulated, SurvivesDamagedTables) { expect_to_survive("tables", 0); }

TEST_P(Emulated, FirstCallNeitherAllocatesNorLocksAndKeepsErrno) {
  EXPECT_THAT(figures_in(output({"first_call", "unspool", "24"})).at("stack_bytes"), within_stack_bound);
}

// qemu-user refuses seccomp filters, but lists system calls itself.
TEST_P(Emulated, WarmWalkMakesNoSystemCall) {
  const auto calls_of = [](const char* place) {
    const Finished finished = emulate({"warm_walk", place, "traced"}, {"-strace"});
    EXPECT_EQ(finished.status, 0);
    const std::string calls = finished.err.substr(finished.err.find("getppid"));
    return std::count(calls.begin(), calls.begin() + calls.find("exit_group"), '\n') - 1;
  };
  EXPECT_EQ(calls_of("main"), 0);
  EXPECT_GT(calls_of("cold"), 0);
}

TEST_P(Emulated, StandsAStormOfSignals) {
  const Figures figures = figures_in(output({"storm", "100", "4"}));
  for (const std::string work : {"malloc", "fork", "dlopen", "reopen", "walk"}) {
    EXPECT_EQ(figures.at(work + "_astray") + figures.at(work + "_landing"), 0) << work;
  }
  EXPECT_EQ(figures.at("throw_astray"), 0);
  EXPECT_LT(figures.at("throw_landing") * 2, figures.at("throw"));
}

TEST_P(EmulatedAArch64, SurvivesDamagedSframe) { expect_to_survive("sframe", 0); }
TEST_P(EmulatedAArch64, GivesTheKnownPathBySframeAlone) { EXPECT_EQ(output({"sframe_path"}), path_by_sframe); }

TEST_P(EmulatedAArch64, RunsOnAProcessorWithoutSveOrSignatures) {
  EXPECT_THAT(output({"with_tables"}, {"-cpu", "cortex-a57"}),
              AllOf(HasSubstr("abort"), Not(HasSubstr("sve")), Not(HasSubstr("signed"))));
}

// So the emulator enforces landing pads in all the tests above.
TEST(EmulatedLibrary, IsMarkedAsProtected) {
  EXPECT_THAT(output_of({"readelf", "-n", build_path("tests/library/aarch64_protected/library/libunspool.so")}),
              HasSubstr("BTI, PAC"));
}

const auto name_of_build = [](const auto& build) { return build.param; };
INSTANTIATE_TEST_SUITE_P(Built, Emulated, testing::Values("aarch64", "aarch64_protected", "riscv64"), name_of_build);
INSTANTIATE_TEST_SUITE_P(Built, EmulatedAArch64, testing::Values("aarch64", "aarch64_protected"), name_of_build);

}  // namespace
}  // namespace unspool::test
