// Go's stacks, against the paths that runtime.Callers gives. See tests/programs/go_paths.

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "cli/call_paths.h"
#include "cli/trace_fixture.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Case {
  const char* name;
  const char* program;
  const char* engine;
  Words options;
  Words kinds;  // all, if it is empty
};

// By their last function.
std::map<std::string, Words> planted_paths(const std::string& output) {
  std::map<std::string, Words> paths;
  for (const std::string& line : split(output, '\n')) paths[split(line, ';').back()] = split(line, ';');
  return paths;
}

// Nothing for a stack that passes no planted function, and need not.
std::optional<bool> is_right(FoldedStack stack, const std::map<std::string, Words>& planted) {
  if (!stack.incomplete.empty() || std::ranges::count(stack.frames, "[missing caller]") > 0) return false;
  if (!stack.frames.empty() && stack.frames[0].find("clone") != std::string::npos) stack.frames[0] = "clone";
  for (Words path = stack.frames; !path.empty(); path.pop_back()) {
    if (planted.contains(path.back())) return path == planted.at(path.back());
  }
  const Words needs_planted = {"main.spin", "main.descend", "c_leaf", "runtime.sigpanic"};
  return std::ranges::find_first_of(stack.frames, needs_planted) != stack.frames.end() ? std::optional(false)
                                                                                       : std::nullopt;
}

class Go : public testing::TestWithParam<Case> {};

TEST_P(Go, HasThePathsOfItsOwnRuntimeAndNoDoubtAboutThem) {
  const Case& test = GetParam();
  if (geteuid() != 0 && std::string(test.engine) == "bpf") GTEST_SKIP() << "the bpf engine needs root";
  const Recorder recorder(User::current, test.engine);
  Words arguments = test.options;
  arguments.insert(arguments.end(), {"-F", "4000", "--", program_path(test.program), "80"});
  arguments.insert(arguments.end(), test.kinds.begin(), test.kinds.end());
  const Finished finished = recorder.run(arguments);
  ASSERT_EQ(finished.status, 0) << finished;

  const std::map<std::string, Words> planted = planted_paths(finished.out);
  Recording wrong;
  uint64_t right = 0;
  const std::string folded = output_of({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"});
  for (const FoldedStack& stack : parse_folded(folded)) {
    const std::optional<bool> verdict = is_right(stack, planted);
    right += verdict == true ? stack.count : 0;
    if (verdict != false) continue;
    wrong.stacks.push_back(stack);
    wrong.samples += stack.count;
  }
  EXPECT_GE(right, 100);
  EXPECT_LE(wrong.samples, 3 + right / 50) << wrong;
  const auto report =
      nlohmann::json::parse(output_of({tool_path(), "report", "--format", "json", recorder.folder() / "unspool.db"}));
  EXPECT_LE(report.at("guessed"), 3 + right / 50);
}

// The kernel's chain does not lead through a stack's growth or a call back from C, and skips what a signal interrupts.
INSTANTIATE_TEST_SUITE_P(Runtimes, Go,
                         testing::Values(Case{"Stripped", "go_stripped", "bpf"}, Case{"Pie", "go_pie", "bpf"},
                                         Case{"Cgo", "go_cgo", "bpf"}, Case{"CgoBySignals", "go_cgo", "signal"},
                                         Case{"CgoByPerf", "go_cgo", "perf", {}, {"inlined", "cgo", "clock"}},
                                         Case{"FramePointers", "go_stripped", "perf", {"--unwind", "fp"}, {"inlined"}}),
                         [](const auto& test) { return test.param.name; });

// Before Go 1.21, systemstack has no frame record, so the chain skips its caller.
TEST(GoByPerf, KeepsTheCallersOfTheSystemStackAndShowsNoneTwice) {
  for (const Words& options : {Words{"--unwind", "fp"}, Words{"--unwind", "auto"}}) {
    Words arguments = options;
    arguments.insert(arguments.end(), {"-F", "4000", "--", program_path("go_stripped"), "300", "allocating"});
    uint64_t switched = 0;
    for (const FoldedStack& stack : Recorder().record(arguments).stacks) {
      const auto closure = std::ranges::find(stack.frames, "runtime.(*mheap).alloc.func1");
      if (closure == stack.frames.end() || closure + 1 == stack.frames.end() || closure - stack.frames.begin() < 3)
        continue;
      EXPECT_EQ(std::ranges::count(stack.frames, *closure), 1);
      if (closure[-1] != "runtime.systemstack") continue;
      EXPECT_EQ(closure[-2], "runtime.(*mheap).alloc");
      switched += stack.frames[0] == "runtime.goexit" ? stack.count : 0;
    }
    // A deferred chain does not lead down from the main thread's stack.
    if (options[1] == "auto") {
      EXPECT_GE(switched, 5);
    }
  }
}

// The chain skips the function that grows its stack, and that one's caller.
TEST(GoByPerf, BlamesNoOtherFunctionForAStacksGrowth) {
  uint64_t growing = 0;
  for (const FoldedStack& stack :
       Recorder().record({"-F", "4000", "--", program_path("go_stripped"), "100", "growing"}).stacks) {
    const auto growth = std::ranges::find(stack.frames, "runtime.morestack");
    if (std::find(growth, stack.frames.end(), "runtime.newstack") == stack.frames.end()) continue;
    growing += stack.count;
    if (growth != stack.frames.begin()) {
      EXPECT_EQ(growth[-1], "[missing caller]");
    }
  }
  EXPECT_GE(growing, 5);
}

TEST(GoOfAnUnknownVersion, GetsANoteAndNoInlinedCalls) {
  const Recorder recorder;
  std::string program = contents_of(program_path("go_stripped"));
  program.replace(program.find("go1.", program.find("\xff Go buildinf:")), 6, "go1.99");
  std::filesystem::permissions(recorder.folder().write("future", program), std::filesystem::perms::owner_all);
  const Finished finished = recorder.run({"--", "./future", "100", "inlined"});
  EXPECT_THAT(finished.err, testing::ContainsRegex("inlined.calls.are.not.read.*1\\.99"));
  const Recording recording = recorder.read();
  EXPECT_GT(samples_under(recording, "runtime.goexit;runtime.main;main.main"), 20);
  EXPECT_THAT(output_of({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"}),
              Not(HasSubstr("main.inner")));
}

TEST(GoStack, CrossesFromABlockedCallOfC) {
  Process program({program_path("go_cgo"), "1", "waiting"});
  program.await_output("main.busyWaiting");
  const auto listing = [&] { return output_of({tool_path(), "stack", std::to_string(program.pid())}); };
  program.await([&] { return listing().find("c_waits") != std::string::npos; });
  EXPECT_THAT(listing(), testing::ContainsRegex("c_waits.*runtime.asmcgocall.*main.busyWaiting.*main.main"));
}

using GoCalls = OnEitherEngine<TraceFixture>;

// Each call sleeps, so it changes threads, and then grows its stack. They overlap on few threads.
TEST_P(GoCalls, AreEachCountedOnceAndTimedWhereverTheyMove) {
  recorder_.folder().write("a.go", R"(package main
    import "time"
    //go:noinline
    func down(n int) int { var room [64]int; room[n % 64] = n; if n == 0 { return 0 }; return down(n - 1) + room[7] }
    //go:noinline
    func handle() { var room [400]int; room[down(0)] = 1; time.Sleep(5 * time.Millisecond); room[down(100) % 2]++ }
    func main() {
      times := make(chan time.Duration)
      var total time.Duration
      for round := 0; round < 5; round++ {
        for i := 0; i < 8; i++ { go func() { start := time.Now(); handle(); times <- time.Since(start) }() }
        for i := 0; i < 8; i++ { total += <-times }
      }
      print("total ", int64(total), "\n")
    })");
  output_of({"env", "GOCACHE=" + recorder_.folder() / "cache", "go", "build", "-ldflags", "-s -w", "-o", "a", "a.go"},
            recorder_.launch());
  for (const Words& options : {Words{"-f", "main.handle"}, Words{"-f", "main.handle", "--slower-than", "1s"}}) {
    const Finished finished = trace(options, {"./a"});
    EXPECT_THAT(totals(), testing::ElementsAre(testing::Pair("main.handle", testing::Pair(40, 40)))) << finished;
    const uint64_t total_ns = report().at("trace").at("functions")[0].at("total_ns");
    EXPECT_GE(total_ns, 40 * 5'000'000);
    EXPECT_LE(total_ns, std::stoull(finished.err.substr(finished.err.find("total ") + 6)));
  }
}

INSTANTIATE_ON_EITHER_ENGINE(GoCalls);

}  // namespace
}  // namespace unspool::test
