// What the running kernel records, read by unspool and by perf, and judged by the program's known path.

#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "collect/real_recording.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::Key;

const Words tiny_path = {"main", "outer", "first", "second", "third"};

// Those whose innermost frame is a function of the path, past main. In the others libc is at work.
Counts ending_on(const Words& path, Counts counts) {
  std::erase_if(counts, [&](const auto& entry) {
    const Words frames = split(entry.first, ';');
    return frames.empty() || std::find(path.begin() + 1, path.end(), frames.back()) == path.end();
  });
  return counts;
}

Words path_to(const std::string& function) { return {tiny_path.begin(), std::ranges::find(tiny_path, function) + 1}; }

TEST_F(RealRecording, StackDumpsGiveTheKnownPathAndAgreeWithPerf) {
  for (const std::string program : {"tiny_gcc", "tiny_clang"}) {
    SCOPED_TRACE(program);
    const std::string file = record({"-e", "cpu-clock:u", "--call-graph", "dwarf"}, program);
    const Counts perfs = counts_of(perf_samples(file));
    const std::vector<FoldedStack> stacks = our_stacks(file);
    EXPECT_EQ(total(counts_of(stacks)), total(perfs));

    Counts known;
    for (const auto& [stack, count] : ending_on(tiny_path, perfs))
      known[joined(path_to(split(stack, ';').back()))] += count;
    ASSERT_GT(total(known), 100);
    Counts ours = from_frame("main", from_frame("_start", counts_of(stacks)));
    EXPECT_EQ(ending_on(tiny_path, ours), known);
    const Counts complete = ending_on(tiny_path, from_frame("main", from_frame("_start", perfs)));
    EXPECT_GT(total(complete), 0);
    for (const auto& [stack, count] : complete) EXPECT_GE(ours[stack], count) << stack;
    for (const FoldedStack& stack : stacks) {
      if (std::ranges::count(stack.frames, "outer") != 0) {
        EXPECT_EQ(stack.incomplete, "") << joined(stack.frames);
      }
    }
  }
}

// Kernel functions have aliases, so their depth is compared and not their names.
Counts depths_under(const std::string& function, const Counts& counts) {
  Counts depths;
  for (const auto& [stack, count] : from_frame("main", counts)) {
    if (const size_t at = stack.find(function); at != std::string::npos)
      depths[stack.substr(0, at) + function + "+" + std::to_string(split(stack.substr(at), ';').size() - 1)] += count;
  }
  return depths;
}

TEST_F(RealRecording, KernelFramesLieOnTheUserStackAsInPerf) {
  for (const std::string stacks : {"dwarf", "fp"}) {
    SCOPED_TRACE(stacks);
    const std::string file = record({"-e", "cpu-clock", "--call-graph", stacks}, "long_calls");
    const Counts perfs = depths_under("middle;ask_kernel", counts_of(perf_samples(file)));
    ASSERT_GT(total(perfs), 100);
    EXPECT_EQ(depths_under("middle;ask_kernel", counts_of(our_stacks(file))), perfs);
  }
}

TEST_F(RealRecording, AFramePointerChainIsMarkedExactlyWhenItLacksItsCaller) {
  for (const std::string program : {"tiny_fp", "tiny_O0"}) {
    SCOPED_TRACE(program);
    const std::string file = record({"-e", "cpu-clock:u", "-g", "-F", "9999"}, program);
    Counts expected;
    uint64_t lacking = 0;
    for (const auto& [stack, count] : ending_on(tiny_path, from_frame("outer", counts_of(perf_samples(file))))) {
      Words frames = split(stack, ';');
      if (frames.size() + 1 != path_to(frames.back()).size()) {
        frames.insert(frames.end() - 1, "[missing caller]");
        ASSERT_EQ(frames.size() + 1, path_to(frames.back()).size()) << stack;
        lacking += count;
      }
      expected[joined(frames)] += count;
    }
    EXPECT_GT(lacking, 20);
    EXPECT_GT(total(expected) - lacking, 20);
    EXPECT_EQ(ending_on(tiny_path, from_frame("outer", counts_of(our_stacks(file)))), expected);
  }
}

TEST_F(RealRecording, TheKernelsDeferredChainsGiveTheKnownPath) {
  const Finished recorder = run({program_path("record_deferred"), program_path("long_calls")});
  if (recorder.status == 77) GTEST_SKIP() << "this kernel has no deferred call chains: " << recorder.err;
  ASSERT_EQ(recorder.status, 0) << recorder;
  uint64_t samples = 0;
  uint64_t chains = 0;
  std::istringstream(recorder.err) >> samples >> chains;
  ASSERT_GT(chains, 10);
  ASSERT_GT(samples, chains + 10) << "samples should share cookies";

  const Counts ours =
      counts_of(parse_folded(output_of({tool_path(), "report", "--format", "folded", "-"}, {.input = recorder.out})));
  EXPECT_EQ(total(ours), samples);
  const Counts in_system_call = depths_under("ask_kernel", ours);
  EXPECT_GT(total(in_system_call), samples / 4);
  EXPECT_EQ(total(in_system_call), total(from_frame("ask_kernel", ours)));
  EXPECT_THAT(in_system_call,
              testing::Each(Key(testing::AnyOf(testing::StartsWith("main;outer;middle;ask_kernel+"),
                                               testing::StartsWith("main;outer;[missing caller];ask_kernel+")))));
  // spin() needs no frame, and is sampled in user mode.
  EXPECT_THAT(from_frame("main", ours), Contains(Key("main;outer;[missing caller];spin")));
}

}  // namespace
}  // namespace unspool::test
