// AArch64 and RISC-V programs, stepped under QEMU. This is the quick part of what bench/verify-foreign steps.

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "audit/verify/stepping.h"
#include "harness/folded.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Workload {
  std::string program;
  std::string sources;
  Words arguments;
  uint64_t least_instructions;
  uint64_t most_excused = 0;

  friend std::ostream& operator<<(std::ostream& out, const Workload& workload) { return out << workload.program; }
};

// GCC writes no tables for RISC-V C, and most of that libc has none. Where there are tables, the library's sources of
// rules differ from the tool's only in stubs.
std::vector<Workload> workloads() {
  const Words libc = {"sort", "frames", "signals", "jumps"};
  return {
      {"aarch64_libc", "auto", {"sort", "frames", "signals", "jumps", "fibers"}, 10'000, 500},
      {"aarch64_signed_libc", "library", libc, 10'000, 100},
      {"aarch64_clang", "library", {"sort", "frames"}, 5'000},
      {"aarch64_oddities", "library", {}, 1'000},
      {"riscv64_libc", "auto", {"sort", "frames", "signals", "jumps", "fibers"}, 10'000, 400},
      {"riscv64_libc", "library", libc, 10'000, 100},
      {"riscv64_clang", "library", {"sort", "frames"}, 5'000},
      {"riscv64_oddities", "auto", {}, 500},
  };
}

Finished verify_foreign(const Words& options, const std::string& program, Words arguments = {}, Launch launch = {}) {
  arguments.insert(arguments.begin(), stepped_program(program));
  launch.timeout = std::chrono::seconds(280);
  return run(verify_command(options, arguments), launch);
}

class UnderQemu : public testing::TestWithParam<Workload> {};

TEST_P(UnderQemu, IsRightAtEveryInstruction) {
  const Workload& workload = GetParam();
  const Finished finished =
      verify_foreign({"--from", "main", "--unwind", workload.sources}, workload.program, workload.arguments);
  ASSERT_EQ(finished.status, 0) << finished;
  const Counts counts(finished.out);
  EXPECT_GE(counts.instructions, workload.least_instructions);
  EXPECT_LE(counts.excused, workload.most_excused);
  EXPECT_THAT(finished.out, Not(HasSubstr("The command")));  // failed or was killed
}

INSTANTIATE_TEST_SUITE_P(, UnderQemu, testing::ValuesIn(workloads()),
                         [](const auto& test) { return test.param.program + "_" + test.param.sources; });

class ForeignThrows : public testing::TestWithParam<const char*> {};

TEST_P(ForeignThrows, AreNeverWrongAndCutOnlyAsTheyLand) {
  // Binding lazily would be many of the steps, and the other workloads have that.
  const Finished finished =
      verify_foreign({"--from", "main", "--unwind", "library"}, GetParam(), {}, {.environment = {"LD_BIND_NOW=1"}});
  ASSERT_EQ(finished.status, 0) << finished;
  constexpr uint64_t landings = 4;
  const Counts counts(finished.out);
  EXPECT_GE(counts.instructions, 20'000);
  EXPECT_LE(counts.excused, landings * 40);
  EXPECT_THAT(finished.out, testing::AllOf(HasSubstr(" 0 stacks were the target's"), Not(HasSubstr("The command"))));
}

INSTANTIATE_TEST_SUITE_P(, ForeignThrows, testing::Values("aarch64_signed_throws", "riscv64_throws"),
                         [](const auto& test) { return std::string(test.param); });

TEST(Foreign, KnowsTheJumpToMainInAStaticProgram) {
  const Finished finished =
      verify_foreign({"--from", "__libc_start_call_main", "--steps", "200"}, "aarch64_static_libc", {"sort"});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(Counts(finished.out).instructions, 200);
}

TEST(Foreign, NoticesAWrongStack) {
  const Finished finished = verify_foreign({"--from", "main", "--steps", "20"}, "aarch64_lying");
  EXPECT_EQ(finished.status, 1) << finished;
  EXPECT_EQ(Counts(finished.out).wrong, 3) << finished;
}

TEST(Foreign, StartsAtTheLoaderOrInALibraryOrInAHandler) {
  for (const char* program : {"aarch64_signed_libc", "riscv64_libc"}) {
    for (const char* from : {"", "qsort", "on_signal"}) {
      const Finished finished = verify_foreign({"--from", from, "--steps", "300"}, program, {"sort", "signals"});
      ASSERT_EQ(finished.status, 0) << program << ' ' << from << finished;
      EXPECT_EQ(Counts(finished.out).instructions, 300);
    }
  }
}

TEST(Foreign, SaysThatOtherThreadsRanFree) {
  const Finished finished = verify_foreign({"--from", "threads"}, "aarch64_libc", {"threads"});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out, HasSubstr("that ran free: 2."));
}

TEST(Foreign, StepsTheThreadThatEntersTheFunction) {
  const Finished finished = verify_foreign({"--from", "thread_main"}, "riscv64_libc", {"one_thread"});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_GE(Counts(finished.out).instructions, 2000);
}

TEST(Foreign, NamesWhatIsMissing) {
  const TempFolder empty;
  const Finished no_emulator = verify_foreign({}, "riscv64_libc", {}, {.environment = {"PATH=" + empty.path()}});
  EXPECT_EQ(no_emulator.status, 2);
  EXPECT_THAT(no_emulator.err, HasSubstr("needs qemu-riscv64 to run here; install qemu-user"));
  for (const Finished& no_libc :
       {verify_foreign({"--sysroot", empty.path()}, "aarch64_libc"),
        verify_foreign({}, "aarch64_libc", {}, {.environment = {"QEMU_LD_PREFIX=" + empty.path()}})}) {
    EXPECT_EQ(no_libc.status, 2);
    EXPECT_THAT(no_libc.err, HasSubstr("is not in " + empty.path() + "; install libc6-arm64-cross"));
  }
}

TEST(Foreign, LeavesNothingBehindWhenInterrupted) {
  const TempFolder scratch;
  Process verifier(verify_command({}, {stepped_program("riscv64_libc")}),
                   {.environment = {"TMPDIR=" + scratch.path()}});
  pid_t emulator = 0;
  verifier.await([&] {
    const std::string id = std::to_string(verifier.pid());
    std::istringstream(contents_of("/proc/" + id + "/task/" + id + "/children")) >> emulator;
    return emulator != 0 &&
           contents_of("/proc/" + std::to_string(emulator) + "/maps").find("ld-linux-riscv64") != std::string::npos;
  });
  verifier.signal(SIGTERM);
  verifier.finish();
  EXPECT_NE(kill(emulator, 0), 0);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace unspool::test
