// perf.data from AArch64 and RISC-V, with the real registers and stacks of tests/programs/tiny.c under qemu-user, and
// from a 32-bit process.

#include <gmock/gmock.h>

#include "collect/stacks.h"
#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

struct Case {
  const char* name;
  const char* architecture;
  const char* program;
  bool has_chains;
};

class Foreign : public testing::TestWithParam<Case> {};

// With -singlestep a signal can come at any instruction.
TEST_P(Foreign, FileGivesTheKnownPath) {
  const Case& wanted = GetParam();
  const TempFolder folder;
  Launch launch;
  if (wanted.has_chains) launch.environment = {"RECORD=chains"};
  const std::string emulator = std::string("qemu-") + wanted.architecture;
  if (emulator == "qemu-aarch64") launch.environment.emplace_back("QEMU_CPU=max,pauth-impdef=on");
  const std::string file =
      folder.write("perf.data", output_of({emulator, "-singlestep", program_path(wanted.program)}, launch));

  const std::string path = "main;outer;first;second;third";
  uint64_t in_calls = 0;
  for (const FoldedStack& stack : our_stacks(file, {"--sysroot", "/"})) {
    if (!testing::Matches(testing::AnyOf("first", "second", "third"))(stack.frames.back())) continue;
    in_calls += stack.count;
    const std::string frames = joined(stack.frames);
    const size_t from_main = frames.find(";main;");
    EXPECT_TRUE(from_main != std::string::npos && path.starts_with(frames.substr(from_main + 1))) << frames;
    EXPECT_TRUE(wanted.has_chains || (stack.incomplete.empty() && stack.frames[0] == "_start")) << frames;
  }
  EXPECT_GT(in_calls, 100);
}

INSTANTIATE_TEST_SUITE_P(Files, Foreign,
                         testing::Values(Case{"AArch64Dumps", "aarch64", "recording_aarch64", false},
                                         Case{"AArch64Chains", "aarch64", "recording_aarch64", true},
                                         Case{"RiscVDumps", "riscv64", "recording_riscv64", false},
                                         Case{"RiscVChains", "riscv64", "recording_riscv64_fp", true}),
                         [](const auto& test) { return test.param.name; });

// A perf.data lacks the 32-bit vDSO, through which signals are raised and return.
TEST(Narrow, ProcessHasItsStacksAndNames) {
  const TempFolder folder;
  const std::string file = folder / "recorded";
  const Words perf = {"perf", "record", "--no-buildid-cache", "--no-period", "-e", "cpu-clock:u", "-o", file};
  const Words ours = {tool_path(), "record", "-o", file};
  const std::string unseen = "kill -STOP $PPID; $0; kill -CONT $PPID";  // it is gone before the recorder looks
  for (auto [command, options] : {std::pair(perf, Words{"-g", "--", program_path("narrow_fp")}),
                                  {perf, {"--call-graph", "dwarf", "--", program_path("narrow_fp")}},
                                  {ours, {"--", program_path("narrow")}},
                                  {ours, {"--", "sh", "-c", unseen, program_path("narrow")}},
                                  {ours, {"--engine", "perf", "--", program_path("narrow")}},
                                  {ours, {"--unwind", "fp", "--", program_path("narrow_fp")}}}) {
    command.insert(command.end(), options.begin(), options.end());
    output_of(command);
    uint64_t spinning = 0;
    uint64_t in_handler = 0;
    for (FoldedStack stack : our_stacks(file)) {
      const auto spin = std::ranges::find(stack.frames, "spin");
      if (spin == stack.frames.end() || spin == stack.frames.begin() || spin[-1] == "[missing caller]") continue;
      stack.frames.erase(spin, stack.frames.end());
      EXPECT_THAT(stack.incomplete + joined(stack.frames),
                  testing::MatchesRegex("_start;outer;middle(;.*raise;.*sigreturn;handle)?"))
          << joined(command);
      (stack.frames.back() == "handle" ? in_handler : spinning) += stack.count;
    }
    EXPECT_GT(spinning, 10) << joined(command);
    EXPECT_EQ(in_handler > 0, command.back().ends_with("narrow")) << joined(command);
  }
}

}  // namespace
}  // namespace unspool::test
