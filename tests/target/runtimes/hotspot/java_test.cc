// Java's stacks, against the paths that StackWalker gives. See programs/Paths.java.

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "target/runtimes/verdicts.h"

namespace unspool::test {
namespace {

const Words ordinary_kinds = {"inlined",    "dispatch", "recursive", "adapters",
                              "allocating", "throwing", "handles",   "native"};

std::string java_program() { return runtime_program("UNSPOOL_TEST_JAVA", "/usr/bin/java"); }

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words java_command(int milliseconds, const Words& kinds, const Words& flags = {}) {
  const std::string folder = build_path("tests/target/runtimes/hotspot");
  const Words start = {java_program(),
                       "-Xmx64m",
                       "-XX:+PerfDisableSharedMem",
                       "-XX:CompileCommand=quiet",
                       "-XX:CompileCommand=dontinline,planted.*::apart*",
                       "-XX:CompileCommand=exclude,planted.*::interpreted*"};
  const Words program = {"-cp", folder, "planted.Paths", folder + "/libnatives.so",
                         std::to_string(milliseconds * length_factor())};
  return joined(joined(joined(start, flags), program), kinds);
}

// Each frame is "NAME FILE:LINE".
std::vector<Words> printed_paths(const std::string& output) {
  std::vector<Words> paths;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with("path ")) paths.push_back(split(line.substr(5), ';'));
  }
  return paths;
}

bool is_planted(const std::string& name) { return name.starts_with("planted.Paths") && name.back() != '>'; }

bool is_java(const std::string& name) {
  return std::ranges::any_of(std::array{"[unread Java]", "planted.", "java.", "jdk."},
                             [&](const char* start) { return name.starts_with(start); });
}

// Nothing is planted while the JVM is being made.
bool may_have_lost_path(const FoldedStack& stack) {
  const auto makes_jvm = [](const std::string& name) { return name.starts_with("Threads::create_vm"); };
  return is_marked(stack) && std::ranges::any_of(stack.frames, is_java) &&
         std::ranges::none_of(stack.frames, makes_jvm);
}

// A stack is right if its planted methods and C functions are the start of a printed path.
class PlantedPaths {
 public:
  explicit PlantedPaths(const std::string& output) {
    for (const Words& path : printed_paths(output)) {
      Words start;
      for (const std::string& frame : path) {
        const std::string name = split(frame, ' ').front();
        if (is_planted(name)) add(start, name);
        if (name != "planted.Paths.enter") continue;
        for (const char* function : c_functions) add(start, function);
      }
    }
  }

  std::optional<bool> operator()(const FoldedStack& stack) const {
    Words path;
    for (const std::string& frame : stack.frames) {
      if (is_planted(frame) || std::ranges::count(c_functions, frame) > 0) path.push_back(frame);
    }
    if (path.empty()) return may_have_lost_path(stack) ? std::optional(false) : std::nullopt;
    return starts_.contains(path) && std::ranges::count(stack.frames, "call_stub") > 0;
  }

 private:
  static constexpr const char* c_functions[] = {"Java_planted_Paths_enter", "planted_in_c"};

  void add(Words& start, const std::string& name) {
    start.push_back(name);
    starts_.insert(start);
  }

  std::set<Words> starts_;
};

uint64_t samples_with(const std::vector<FoldedStack>& stacks, const Words& names) {
  uint64_t samples = 0;
  for (const FoldedStack& stack : stacks) {
    if (!std::ranges::search(stack.frames, names).empty()) samples += stack.count;
  }
  return samples;
}

// Returns once a stack with those frames has been written, and so all earlier samples have been unwound.
void await_frames(const Recorder& recorder, Process& process, const Words& names) {
  process.await([&] {
    usleep(200'000);
    const Finished report = run({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"});
    return samples_with(parse_folded(report.out), names) > 0;
  });
}

Finished record_phases(const Recorder& recorder, const Words& options, const Words& command, int phases = 1) {
  Process process = recorder.start(joined(joined(options, {"--"}), command));
  for (int phase = 1; phase <= phases; ++phase) {
    if (phase > 1) {
      usleep(300'000);  // new code is doubted for 250 ms after the recorder has seen an unloading
      process.send("\n");
    }
    process.await_output("done " + std::to_string(phase));
    await_frames(recorder, process, Words(phase, "mark_phase"));
  }
  return process.finish();
}

struct Case {
  const char* name;
  const char* engine;
  Words flags;
  Words kinds = ordinary_kinds;
  int phases = 1;
  double right_share = 0.99;
};

class Java : public testing::TestWithParam<Case> {};

TEST_P(Java, HasThePathsOfItsOwnStackWalker) {
  const Case& test = GetParam();
  if (geteuid() != 0 && std::string(test.engine) == "bpf") GTEST_SKIP() << "the bpf engine needs root";
  const Recorder recorder(User::current, test.engine);
  const Finished finished = record_phases(
      recorder, {"-F", "2000"}, java_command(test.phases > 1 ? 400 : 600, test.kinds, test.flags), test.phases);
  ASSERT_EQ(finished.status, 0) << finished;
  judge(folded_stacks(recorder), PlantedPaths(finished.out))
      .expect(std::string("Java, ") + test.name, test.right_share);
}

// The guests are compiled and deoptimized all the time, and unloaded between the phases. Code that is unloaded
// before the recorder has read it can only be marked.
INSTANTIATE_TEST_SUITE_P(
    Runtimes, Java,
    testing::Values(Case{"Bpf", "bpf"}, Case{"Perf", "perf"}, Case{"Signals", "signal"},
                    Case{"Interpreted", "perf", {"-Xint"}},
                    Case{"FirstTier", "perf", {"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}},
                    Case{"LastTier", "perf", {"-XX:-TieredCompilation", "-Xbatch"}},
                    Case{"Unloading", "perf", {"-Xbatch"}, {"guests", "dispatch"}, 3},
                    Case{"UnloadingAtOnce", "perf", {"-Xbatch"}, {"guests", "dispatch", "collecting"}, 1, 0}),
    [](const auto& test) { return test.param.name; });

TEST(JavaWithoutCounters, HasNewCodeMarkedAndKnownCodeNamed) {
  const Recorder recorder;
  const Finished finished =
      record_phases(recorder, {"-F", "2000"}, java_command(600, ordinary_kinds, {"-XX:-UsePerfData"}));
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, testing::HasSubstr("with -XX:-UsePerfData"));
  judge(folded_stacks(recorder), PlantedPaths(finished.out)).expect("Java, without counters", 0.1);
}

TEST(JavaThatWaits, HasItsPathOffTheCpu) {
  if (geteuid() != 0) GTEST_SKIP() << "the bpf engine needs root";
  const Recorder recorder(User::current, "bpf");
  const Finished finished = record_phases(recorder, {"--off-cpu"}, java_command(20, {"waiting"}));
  ASSERT_EQ(finished.status, 0) << finished;
  const std::vector<FoldedStack> waits = folded_stacks(recorder, {"--off-cpu"});
  const Words path = {"call_stub", "planted.Paths.main", "planted.Paths.work", "planted.Paths.apartWait",
                      "java.lang.Thread.sleep"};
  EXPECT_GT(samples_with(waits, path), 0);
  EXPECT_EQ(samples_with(waits, path), samples_with(waits, {"java.lang.Thread.sleep"}));
}

// It has loaded its library, and waits for a line to start a phase.
class RunningJava : public testing::Test {
 protected:
  void SetUp() override { java_.await_output("done 1"); }

  std::string pid() const { return std::to_string(java_.pid()); }

  Process java_{java_command(300, {"inlined", "native"})};
};

TEST_F(RunningJava, IsRecordedByItsId) {
  const Recorder recorder;
  Process recording = recorder.start({"-F", "2000", "-p", pid()});
  recording.await([&] { return access((recorder.folder() / "unspool.db").c_str(), F_OK) == 0; });
  java_.send("\n");
  java_.await_output("done 2");
  await_frames(recorder, recording, Words(2, "mark_phase"));
  const std::string output = java_.finish().out;
  ASSERT_EQ(recording.finish().status, 0);
  judge(folded_stacks(recorder), PlantedPaths(output)).expect("Java, attached", 0.99);

  // These only make a call, which the compilers inline.
  for (const Words& path : printed_paths(output)) {
    for (const std::string& frame : path) {
      const Words parts = split(frame, ' ');
      if (parts[0] != "planted.Paths.middle" && parts[0] != "planted.Paths.inner") continue;
      const std::string lines = output_of(
          {tool_path(), "report", "--format", "lines", "--function", parts[0], recorder.folder() / "unspool.db"});
      EXPECT_THAT(lines, testing::ContainsRegex(parts[1] + " +" + parts[0]));
    }
  }
}

TEST_F(RunningJava, ShowsTheLinesOfABlockedThread) {
  std::string shown;
  java_.await([&] {
    shown = output_of({tool_path(), "stack", pid()});
    return shown.find("Java_planted_Harness_readLine") != std::string::npos;
  });
  const Words path = printed_paths(java_.finish().out).back();
  ASSERT_EQ(path.size(), 3);
  for (const std::string& frame : {path[0], path[1]}) {
    const Words parts = split(frame, ' ');
    EXPECT_THAT(shown, testing::ContainsRegex(parts[0] + "[^\n]*" + parts[1])) << shown;
  }
}

TEST_F(RunningJava, HasItsCallersInATraceOfANativeFunction) {
  if (geteuid() != 0) GTEST_SKIP() << "uprobes need root";
  const Recorder recorder(User::current, "bpf", "trace");
  Process tracer = recorder.start({"-p", pid(), "-f", "Java_planted_Harness_readLine"});
  tracer.await([&] { return access((recorder.folder() / "unspool.db").c_str(), F_OK) == 0; });
  java_.send("\n");
  java_.await_output("done 2");
  java_.send("\n");
  await_frames(recorder, tracer, {"Java_planted_Harness_readLine"});
  EXPECT_GT(samples_with(folded_stacks(recorder), {"call_stub", "planted.Paths.main", "planted.Harness.awaitNextPhase",
                                                   "planted.Harness.readLine", "Java_planted_Harness_readLine"}),
            0);
}

TEST(JavaInAHeapProfile, IsMarkedAsUnread) {
  const Recorder recorder;
  const Finished finished = run(joined({tool_path(), "record", "--heap", "--"}, java_command(20, {"handles"})),
                                {.folder = recorder.folder().path()});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_GT(samples_with(folded_stacks(recorder), {"[unread Java]"}), 0);
}

// Debian's JDK has none, so only scripts/test-runtimes runs it.
TEST(JavaInAVirtualThread, DISABLED_HasItsCarrierAndAMarkForTheFramesInTheHeap) {
  const std::string version = split(output_of({java_program(), "--version"}), ' ').at(1);
  if (std::stoi(version) < 21) GTEST_SKIP() << "JDK " << version << " has no virtual threads";
  const Recorder recorder;
  const Finished finished = record_phases(recorder, {"-F", "2000"}, java_command(500, {"virtual"}));
  ASSERT_EQ(finished.status, 0) << finished;
  const Verdicts verdicts = judge(folded_stacks(recorder), [](FoldedStack stack) -> std::optional<bool> {
    if (std::ranges::count(stack.frames, "planted.Paths.apartYield") == 0) return std::nullopt;
    return std::ranges::count(stack.frames, "planted.Paths.mounted") == 1;
  });
  EXPECT_LE(verdicts.wrong.samples, 4);
  const uint64_t marked = samples_with(verdicts.marked.stacks, {"jdk.internal.vm.Continuation.run", "[unread Java]"});
  EXPECT_GT(marked, verdicts.marked.samples * 9 / 10);
}

}  // namespace
}  // namespace unspool::test
