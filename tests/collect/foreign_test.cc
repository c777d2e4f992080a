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

TEST(Narrow, ProcessKeepsItsLeafAndIsNamedAsUnsupported) {
  const TempFolder folder;
  const std::string file = folder / "recorded";
  const std::string program = program_path("narrow");
  const Words perf = {"perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-o", file};
  const Words ours = {tool_path(), "record", "-o", file};
  for (auto [command, options] : {std::pair(perf, Words{"-g"}),
                                  {perf, {"--call-graph", "dwarf"}},
                                  {ours, {}},
                                  {ours, {"--engine", "perf"}},
                                  {ours, {"--unwind", "fp"}}}) {
    command.insert(command.end(), options.begin(), options.end());
    command.insert(command.end(), {"--", program});
    output_of(command);
    uint64_t in_program = 0;
    for (const FoldedStack& stack : our_stacks(file)) {
      if (stack.frames.empty() || !stack.frames[0].starts_with("narrow+0x")) continue;
      in_program += stack.count;
      EXPECT_EQ(stack.incomplete, "unsupported architecture") << joined(command);
    }
    EXPECT_GT(in_program, 10) << joined(command);
  }
}

}  // namespace
}  // namespace unspool::test
