// Code that is not where its file has it, or is in no file. See tests/programs/elsewhere.c.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Values;

CallPath path_of(const std::string& mode) {
  if (mode == "unpacked") return {"elsewhere", from_main + ";run_unpacked", "unpacked;count"};
  const bool generates = mode != "moved" && mode != "probed";
  return {"elsewhere", from_main, generates ? "framed;outer;generated;work;..." : "framed;outer;work;..."};
}

// The program prints the path of its perf map, if it writes one.
void remove_map(const std::string& output) {
  if (output.starts_with("/tmp/perf-")) std::filesystem::remove(output.substr(0, output.find(".map") + 4));
}

class Elsewhere : public testing::TestWithParam<std::tuple<const char*, const char*>> {};

TEST_P(Elsewhere, HasItsStacksAndNames) {
  const auto [mode, engine] = GetParam();
  if (geteuid() != 0) GTEST_SKIP() << "the bpf engine and return probes need root";
  const Recorder recorder(User::current, engine);
  const Finished finished = recorder.run({"--", program_path("elsewhere"), mode, program_path("packed.so")});
  remove_map(finished.out);
  ASSERT_EQ(finished.status, 0) << finished;
  // While the kernel handles a probe's trap, the pc is one byte past the probe.
  Recording recording = recorder.read();
  std::erase_if(recording.stacks,
                [](const FoldedStack& stack) { return std::ranges::count(stack.frames, "asm_exc_int3") > 0; });
  EXPECT_TRUE(shows_exactly(recording, {path_of(mode)}));
}

INSTANTIATE_TEST_SUITE_P(
    Code, Elsewhere,
    testing::Combine(Values("map", "memfd", "gdb", "jitdump", "libgcc", "moved", "unpacked", "probed"),
                     Values("bpf", "perf", "signal")),
    [](const auto& test) { return std::string(std::get<0>(test.param)) + "_" + std::get<1>(test.param); });

Recording record_with_perf(const Recorder& recorder, const std::string& mode) {
  const std::string output = output_of(
      {"perf", "record", "--no-buildid-cache", "--no-bpf-event", "--no-period", "-k", "mono", "-e", "cpu-clock:u", "-F",
       "999", "-o", "perf.data", "--call-graph", "dwarf", "--", program_path("elsewhere"), mode},
      {.folder = recorder.folder().path()});
  Recording recording = recorder.read("perf.data");
  remove_map(output);
  return recording;
}

TEST(ElsewhereInPerfData, IsWalkedByAJitdumpAndKeptWhenItMoves) {
  for (const char* mode : {"jitdump", "moved"})
    EXPECT_TRUE(shows_exactly(record_with_perf(Recorder(), mode), {path_of(mode)})) << mode;
}

// Nothing tells the size of the generated frame.
TEST(ElsewhereInPerfData, ShowsWhereTheFramePointerSkipsCallers) {
  for (const char* mode : {"map", "memfd"}) {
    EXPECT_TRUE(shows_exactly(record_with_perf(Recorder(), mode),
                              {{"elsewhere", from_main, "[missing caller];generated;work;..."}}))
        << mode;
  }
}

TEST(ElsewhereInAStack, IsNamedAndPassed) {
  Process program({program_path("elsewhere"), "gdb", "waits"});
  program.await_output("ready");
  const std::string listing = output_of({tool_path(), "stack", std::to_string(program.pid())});
  EXPECT_THAT(listing, testing::ContainsRegex("generated[^\n]*\n[^\n]*main"));
  EXPECT_THAT(listing, HasSubstr("_start"));
}

}  // namespace
}  // namespace unspool::test
