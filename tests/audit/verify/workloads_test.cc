// No stack is wrong or cut at any instruction of real workloads, in the tool or in the library. This is the quick part
// of what bench/verify steps.

#include <gmock/gmock.h>

#include "audit/verify/stepping.h"
#include "harness/sanitizers.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Workload {
  std::string name;
  Words command;
  uint64_t least_instructions;
  uint64_t most_excused = 0;
  std::string cpu_mask;  // hides features from OpenSSL, so that its other assembly runs

  friend std::ostream& operator<<(std::ostream& out, const Workload& workload) { return out << workload.name; }
};

Words libc_workloads(const std::string& program) {
  return {
      stepped_program(program), "sort", "print", "vdso", "frames", "plugins", "threads", "signals", "jumps", "fibers"};
}

std::vector<Workload> workloads() {
  const std::string numbers = stepped_program("numbers");
  const std::string scripts = source_path("tests/audit/verify/programs/");
  return {
      {"GccO2Bfd", libc_workloads("gcc_O2_bfd"), 40'000, 300},
      {"GccO0Gold", libc_workloads("gcc_O0_gold"), 40'000, 300},
      {"ClangO3Lld", libc_workloads("clang_O3_lld"), 40'000, 300},
      {"GccThrows", {stepped_program("throws_gcc")}, 20'000, 600},
      {"PlainThrows", {stepped_program("throws_gcc"), "plain"}, 20'000, 64},
      {"ClangThrows", {stepped_program("throws_clang")}, 20'000, 800},
      {"OpenSsl", {numbers, "hashes", "cipher"}, 40'000},
      {"OpenSslAvx2", {numbers, "hashes"}, 40'000, 0, ":~0x20000000"},
      {"OpenSslSsse3", {numbers, "hashes", "cipher"}, 40'000, 0, "~0x1000000000000000:0"},
      {"ModularPower", {numbers, "power"}, 50'000},
      {"Gmp", {numbers, "gmp"}, 200'000},
      {"Sqlite", {"sqlite3", "-init", "/dev/null", ":memory:", ".read " + scripts + "query.sql"}, 200'000},
      {"Lua", {"lua5.4", scripts + "script.lua"}, 200'000, 100},
  };
}

class Stepping : public testing::TestWithParam<Workload> {
 protected:
  static Launch launch() {
    const std::string& mask = GetParam().cpu_mask;
    return {.environment = mask.empty() ? Words{} : Words{"OPENSSL_ia32cap=" + mask},
            .timeout = std::chrono::seconds(280)};
  }

  static void expect_no_fault(const Finished& finished, const Counts& counts) {
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_EQ(counts.wrong + counts.cut, 0) << finished;
    EXPECT_GE(counts.instructions, GetParam().least_instructions);
    EXPECT_LE(counts.excused, GetParam().most_excused);
  }
};

TEST_P(Stepping, TheToolIsRightAtEveryInstruction) {
  // Loading is the same everywhere and slow for large libraries, so only the first workload has it.
  const Words options = GetParam().name == "GccO2Bfd" ? Words{} : Words{"--from", "__libc_start_main"};
  const Finished finished = run(verify_command(options, GetParam().command), launch());
  expect_no_fault(finished, Counts(finished.out));
  EXPECT_THAT(finished.out, Not(HasSubstr("The command")));  // failed or was killed
}

TEST_P(Stepping, TheLibraryIsRightAtEveryInstruction) {
  SKIP_IF_SANITIZED("the stepped programs have no runtime for them");
  Launch preloading = launch();
  preloading.environment.push_back("LD_PRELOAD=" + stepped_program("libtrap_stepper.so"));
  const Finished finished = run(GetParam().command, preloading);
  expect_no_fault(finished, Counts(finished.err));
}

INSTANTIATE_TEST_SUITE_P(, Stepping, testing::ValuesIn(workloads()), [](const auto& test) { return test.param.name; });

TEST(Throws, NeverShowTheHandlersStackBeforeTheyLand) {
  const Finished finished = run(verify_command({"--from", "main"}, {stepped_program("throws_gcc")}));
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out, HasSubstr(" 0 stacks were the target's"));
}

TEST(Signature, IsRightAtEveryInstruction) {
  const Finished finished = run(verify_command({"--from", "RSA_sign"}, {stepped_program("numbers"), "rsa_512"}));
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_GE(Counts(finished.out).instructions, 200'000);
}

TEST(TrapStepper, NoticesAWrongStack) {
  SKIP_IF_SANITIZED("the stepped programs have no runtime for them");
  const Finished finished =
      run({stepped_program("lying")}, {.environment = {"LD_PRELOAD=" + stepped_program("libtrap_stepper.so")}});
  EXPECT_EQ(Counts(finished.err).wrong, 3) << finished;
}

}  // namespace
}  // namespace unspool::test
