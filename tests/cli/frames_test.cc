// Every kind of frame gives the program's known call path.

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::TestWithParam;
using testing::Values;

const auto named_by_value = [](const auto& test) { return std::string(test.param); };

std::string descent(const std::string& frame, int count) {
  std::string frames;
  for (int index = 0; index < count; ++index) frames += ";" + frame;
  return frames;
}

Recording record_shape(const std::string& shape) { return Recorder().record({"--", program_path("shapes"), shape}); }

testing::AssertionResult shape_shows(const std::string& shape, const Words& ends) {
  std::vector<CallPath> paths;
  for (const std::string& calls : ends) paths.push_back({"shapes", from_main, "outer;" + calls});
  return shows_exactly(record_shape(shape), paths);
}

class TinyCalls : public TestWithParam<const char*> {};

TEST_P(TinyCalls, AreRightInProloguesAndEpilogues) {
  const std::string program = GetParam();
  const Recording recording = Recorder().record({"-F", "4999", "--", program_path(program)});
  EXPECT_TRUE(shows_exactly(recording, {{program, from_main, "outer;first;second;third"}}));
}

INSTANTIATE_TEST_SUITE_P(Frames, TinyCalls, Values("tiny_gcc", "tiny_clang", "tiny_fp", "tiny_O0"), named_by_value);

class Plt : public TestWithParam<const char*> {
 protected:
  static CallPath path_to(const std::string& calls) { return {GetParam(), from_main, "outer;call_library;" + calls}; }
  static CallPath stub() { return path_to("library_function@plt"); }
};

TEST_P(Plt, StubIsAFrameUnderItsCaller) {
  Recorder recorder;
  recorder.launch().environment = {"LD_BIND_NOW=1"};
  const Recording recording = recorder.record({"-F", "4999", "--", program_path(GetParam())});
  EXPECT_TRUE(shows_exactly(recording, {stub(), path_to("library_function")}));
}

// LD_BIND_NOT sends every call through the lazy resolver, whose CFA is on rbx. The stubs get too few samples to insist
// on one, so they share a pattern with the resolver.
TEST_P(Plt, LazyBindingIsUnwoundThrough) {
  Recorder recorder;
  recorder.launch().environment = {"LD_BIND_NOT=1"};
  const Recording recording = recorder.record({"-F", "4999", "--", program_path(GetParam())});
  const std::string loader = "ld-linux-x86-64.so.2+0x*";
  const std::string callee = GetParam() + std::string("+0x*|library_function*|_PROCEDURE_LINKAGE_TABLE_|") + loader;
  EXPECT_TRUE(shows_exactly(recording, {path_to(callee + "|_dl_runtime_resolve*;_dl_fixup|" + loader + ";...")}));
}

INSTANTIATE_TEST_SUITE_P(Frames, Plt, Values("plt_bfd", "plt_gold", "plt_lld", "plt_mold", "plt_ibt"), named_by_value);

TEST(Frames, EachStateOfAPrologueAndAnEpilogue) {
  EXPECT_TRUE(shape_shows("slow_prologue", {"slow_prologue", "slow_prologue;spin"}));
}

TEST(Frames, RealignedStack) { EXPECT_TRUE(shape_shows("realigned", {"realigned;clobber_registers;spin"})); }

TEST(Frames, CfaOnAScratchRegister) { EXPECT_TRUE(shape_shows("cfa_on_r10", {"cfa_on_r10"})); }

TEST(Frames, CfaOnASavedRegisterAcrossACall) {
  EXPECT_TRUE(shape_shows("cfa_on_rbx", {"cfa_on_rbx", "cfa_on_rbx;clobber_registers;spin"}));
}

TEST(Frames, CfaFromAnExpression) {
  EXPECT_TRUE(shape_shows("cfa_in_memory", {"cfa_in_memory", "cfa_in_memory;spin"}));
}

TEST(Frames, ReturnAddressInARegister) {
  EXPECT_TRUE(shape_shows("return_address_in_register", {"return_address_in_register"}));
}

TEST(Frames, CallThatNeverReturns) { EXPECT_TRUE(shape_shows("ends_in_call", {"ends_in_call;never_returns;spin"})); }

const std::string trap = "trap_at_entry;__restore_rt|libc.so.6+0x*";

TEST(Frames, SignalFrame) { EXPECT_TRUE(shape_shows("signal", {trap + ";handler;never_returns;spin"})); }

TEST(Frames, NestedSignalFrames) {
  EXPECT_TRUE(shape_shows("nested_signals", {trap + ";handler;" + trap + ";handler;never_returns;spin"}));
}

TEST(Frames, HandlerOnAnotherStackIsRightOrMarkedAsCut) {
  const CallPath path = {"shapes", from_main + ";outer;" + trap, "handler;never_returns;spin", true};
  EXPECT_TRUE(shows_exactly(record_shape("signal_stack"), {path}));
}

TEST(Frames, FramePointersThroughAFileWithNoTables) {
  const std::string inner = "through_relay;bare_outer;bare_inner";
  EXPECT_TRUE(shape_shows("no_tables", {inner, inner + ";between;bare_outer;bare_inner;clobber_registers;spin"}));
}

TEST(Frames, FramePointersThroughGeneratedCode) {
  const std::string inner = "through_relay;[jit];[jit]";
  EXPECT_TRUE(shape_shows("jit", {inner, inner + ";between;[jit];[jit];clobber_registers;spin"}));
}

TEST(Frames, DeepRecursionKeepsEveryFrame) {
  EXPECT_TRUE(shape_shows("many_frames", {"many_frames" + descent("descend", 300) + ";never_returns;spin"}));
}

TEST(Frames, StackLargerThanTheKernelCopiesIsMarkedAsCut) {
  const Recording recording = record_shape("huge_frames");
  const std::string root = from_main + ";outer;huge_frames" + descent("descend", 30);
  EXPECT_TRUE(shows_exactly(recording, {{"shapes", root, "never_returns;spin", true}}));
  for (const FoldedStack& stack : recording.stacks) {
    if (std::ranges::count(stack.frames, "spin") > 0) {
      EXPECT_EQ(stack.incomplete, "stack cut");
    }
  }
  EXPECT_LT(recording.complete, recording.samples / 2);
}

TEST(Frames, Vdso) {
  const Recording recording = Recorder().record({"--", program_path("services"), "vdso"});
  const std::string calls = "read_clock;clock_gettime*|__clock_gettime;[vdso]+0x*|__vdso_clock_gettime|clock_gettime";
  EXPECT_TRUE(shows_exactly(recording, {{"services", from_main, calls + ";..."}}));
}

TEST(Frames, KernelFramesFollowTheUserFrames) {
  if (geteuid() != 0) GTEST_SKIP() << "only root is sure to be allowed to sample the kernel";
  const Recording recording = Recorder().record({"--", program_path("services"), "kernel"});
  const std::string read = "read_zeros;read|__read|__libc_read";
  EXPECT_TRUE(shows_exactly(recording, {{"services", from_main, read}, {"services", from_main, "read_zeros;spin"}}));

  const std::string system_call = from_main + ";" + read + ";entry_SYSCALL_64*;do_syscall_64";
  EXPECT_GT(samples_under(recording, system_call), 0U) << recording;
  EXPECT_THAT(recording.stacks, Contains(Field(&FoldedStack::frames, Contains("vfs_read"))));
}

TEST(Frames, CppNamesAreDemangled) {
  const Recording recording = Recorder().record({"--", program_path("mangled")});
  const std::string calls = "geometry::Grid<int>::sweep*;geometry::operator+*;spin";
  EXPECT_TRUE(shows_exactly(recording, {{"mangled", from_main, calls}}));
}

class RealProgram : public TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(RealProgram, HasAtLeast99PercentCompleteStacks) {
  const auto [workload, busiest] = GetParam();
  const Recording recording = Recorder().record({"--", source_path("tests/programs/workloads/run"), workload});
  Recording incomplete = recording;
  std::erase_if(incomplete.stacks, [](const FoldedStack& stack) { return stack.incomplete.empty(); });
  EXPECT_GE(recording.samples, 100U);
  EXPECT_GE(recording.complete * 100, recording.samples * 99) << incomplete;
  EXPECT_THAT(recording.stacks, Contains(Field(&FoldedStack::comm, busiest)));

  // "Complete" must mean that the stack starts at an entry, and a program has few: its own, the loader's and clone.
  std::map<std::string, std::set<std::string>> entries;
  for (const FoldedStack& stack : recording.stacks) {
    const bool in_user_code = !stack.frames.empty() && !is_kernel_function(stack.frames[0]);
    if (stack.incomplete.empty() && in_user_code) entries[stack.comm].insert(stack.frames[0]);
  }
  EXPECT_THAT(entries[busiest], testing::SizeIs(testing::Le(6U)));
}

INSTANTIATE_TEST_SUITE_P(Frames, RealProgram,
                         Values(std::pair("g++", "cc1plus"), std::pair("sqlite3", "sqlite3"), std::pair("node", "node"),
                                std::pair("pipeline", "gzip")),
                         [](const auto& test) { return std::string(test.param.second); });

}  // namespace
}  // namespace unspool::test
