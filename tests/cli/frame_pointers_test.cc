// `record --unwind fp` gives known call paths from the kernel's frame-pointer chains.

#include <gmock/gmock.h>
#include <sys/utsname.h>

#include <algorithm>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

Recording record_framed(const std::string& calls, const std::string& rate = "4999") {
  return Recorder().record({"--unwind", "fp", "-F", rate, "--", program_path("framed"), calls});
}

// Where libc keeps no frame pointers, a chain ends at main's caller.
CallPath path_to(const std::string& calls) { return {"framed", from_main, "outer;" + calls, true}; }

TEST(FramePointers, AreMendedInProloguesAndEpilogues) {
  EXPECT_TRUE(shows_exactly(record_framed("tiny"), {path_to("tiny;second;third")}));
}

TEST(FramePointers, AreMendedInThePlt) {
  EXPECT_TRUE(
      shows_exactly(record_framed("plt"), {path_to("plt;library_function@plt"), path_to("plt;library_function")}));
}

TEST(FramePointers, AreMendedInShrinkWrappedCode) {
  EXPECT_TRUE(shows_exactly(record_framed("shrink_wrapped"), {path_to("shrink_wrapped;wrapped;...")}));
}

TEST(FramePointers, ServeAnOrdinaryUser) {
  const Recorder recorder(User::ordinary);
  const Recording recording = recorder.record({"--unwind", "fp", "-F", "4999", "--", recorder.install("tiny_fp")});
  EXPECT_TRUE(shows_exactly(recording, {{"tiny_fp", from_main, "outer;first;second;third", true}}));
}

// Deferred chains, from Linux 6.19 on, go 510 deep; others stop at 127.
TEST(FramePointers, GoDeepOrSayThatTheyAreCut) {
  utsname system = {};
  uname(&system);
  const bool has_deferred_chains = strverscmp(system.release, "6.19") >= 0;
  uint64_t in_spin = 0;
  for (const FoldedStack& stack : record_framed("deep", "999").stacks) {
    if (stack.frames.empty() || stack.frames.back() != "spin") continue;
    in_spin += stack.count;
    const bool is_whole =
        std::ranges::count(stack.frames, "descend") == 300 && std::ranges::count(stack.frames, "main") == 1;
    EXPECT_TRUE(is_whole || (!has_deferred_chains && stack.incomplete == "stack cut")) << stack.frames.size();
  }
  EXPECT_GT(in_spin, 50);
}

TEST(FramePointers, NeverHideThatALibrarySkippedCallers) {
  uint64_t in_callback = 0;
  for (const FoldedStack& stack : record_framed("callback").stacks) {
    if (stack.frames.empty() || stack.frames.back() != "spin") continue;
    in_callback += stack.count;
    const auto has = [&](const char* name) { return std::ranges::count(stack.frames, name) == 1; };
    EXPECT_TRUE(has("compare"));
    EXPECT_TRUE(has("callback") || has("[missing caller]") || (!stack.incomplete.empty() && !has("outer")));
  }
  EXPECT_GT(in_callback, 100);
}

TEST(FramePointers, NeedThePerfEngine) {
  const Finished finished = Recorder(User::current, "signal").run({"--unwind", "fp", "--", "true"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("takes its call chains from the perf engine"));
}

}  // namespace
}  // namespace unspool::test
