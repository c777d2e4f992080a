// Recordings of Node, against the paths that V8's own stack traces give. See programs/paths.js.

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <set>

#include "target/runtimes/verdicts.h"

namespace unspool::test {
namespace {

Words paths_command(const Words& flags, int milliseconds) {
  Words command = {runtime_program("UNSPOOL_TEST_NODE", "/usr/bin/node"), "--expose-gc"};
  command.insert(command.end(), flags.begin(), flags.end());
  command.push_back(source_path("tests/target/runtimes/v8/programs/paths.js"));
  command.push_back(std::to_string(milliseconds * length_factor()));
  return command;
}

Words planted_part(const FoldedStack& stack) {
  Words path;
  std::ranges::copy_if(stack.frames, std::back_inserter(path),
                       [](const auto& name) { return name.starts_with("js_"); });
  return path;
}

// A sample may be in any function of a path. One in a stub must have the function that alone calls it.
Verdicts judge_paths(const std::vector<FoldedStack>& stacks, const std::string& output) {
  std::set<Words> beginnings;
  for (const std::string& line : split(output, '\n')) {
    for (Words path = split(line, ';'); !path.empty(); path.pop_back()) beginnings.insert(path);
  }
  return judge(stacks, [&](const FoldedStack& stack) -> std::optional<bool> {
    const Words path = planted_part(stack);
    if (path.empty()) return stack.incomplete.empty() ? std::nullopt : std::optional(false);
    if (stack.frames.back() == "[regular expression]" && path.back() != "js_regexp") return false;
    if (stack.frames.back() == "[WebAssembly]" && path.back() != "js_wasm") return false;
    return beginnings.contains(path);
  });
}

std::set<std::string> functions_in(const std::vector<FoldedStack>& stacks) {
  std::set<std::string> functions;
  for (const FoldedStack& stack : stacks) functions.insert(stack.frames.begin(), stack.frames.end());
  return functions;
}

struct PathsCase {
  const char* name;
  const char* engine;
  Words flags;
  double right_share;
  Words arguments = {"wait"};
};

class RunningNode : public testing::TestWithParam<PathsCase> {};

TEST_P(RunningNode, HasThePathsOfItsOwnStackTraces) {
  const PathsCase& test = GetParam();
  if (geteuid() != 0 && std::string(test.engine) == "bpf") GTEST_SKIP() << "the bpf engine needs root";
  Words command = paths_command(test.flags, 1500);
  command.insert(command.end(), test.arguments.begin(), test.arguments.end());
  Process node(command);
  node.await_output("ready");
  const Recorder recorder(User::current, test.engine);
  Process recording = recorder.start({"-F", "2000", "--no-symbols", "-p", std::to_string(node.pid())});
  recording.await([&] { return access((recorder.folder() / "unspool.db").c_str(), F_OK) == 0; });
  node.send("x");
  node.await_output("done");
  recording.signal(SIGINT);
  ASSERT_EQ(recording.finish().status, 0);

  const std::vector<FoldedStack> stacks = folded_stacks(recorder);
  judge_paths(stacks, node.finish().out).expect(std::string("Node, ") + test.name, test.right_share);
  EXPECT_THAT(functions_in(stacks), testing::IsSupersetOf({"js_spin", "js_inner", "js_to_json", "js_generator"}));
  if (std::ranges::count(test.flags, "--jitless") == 0) {
    EXPECT_THAT(functions_in(stacks), testing::IsSupersetOf({"[regular expression]", "[WebAssembly]"}));
  }
}

// Where every collection moves and frees all that it can, the point is that no stack is wrong.
INSTANTIATE_TEST_SUITE_P(Runtimes, RunningNode,
                         testing::Values(PathsCase{"Bpf", "bpf", {}, 0.98},
                                         PathsCase{"Interpreted", "bpf", {"--jitless"}, 0.98},
                                         PathsCase{"Perf", "perf", {"--max-semi-space-size=1"}, 0.85},
                                         PathsCase{"Compacting",
                                                   "bpf",
                                                   {"--max-semi-space-size=1", "--compact-on-every-full-gc"},
                                                   0.8,
                                                   {"wait", "forget"}}),
                         [](const auto& test) { return test.param.name; });

class LaunchedNode : public testing::TestWithParam<const char*> {};

// What is new in its last moments cannot be read.
TEST_P(LaunchedNode, HasThePathsOfItsOwnStackTraces) {
  const std::string engine = GetParam();
  if (geteuid() != 0 && engine == "bpf") GTEST_SKIP() << "the bpf engine needs root";
  const Recorder recorder(User::current, engine);
  Words arguments = paths_command({}, 2000);
  arguments.insert(arguments.begin(), {"-F", engine == "signal" ? "250" : "2000", "--no-symbols", "--"});
  const Finished finished = recorder.run(arguments);
  ASSERT_EQ(finished.status, 0) << finished;
  judge_paths(folded_stacks(recorder), finished.out).expect("Node, launched, " + engine, engine == "bpf" ? 0.95 : 0.75);
}

INSTANTIATE_TEST_SUITE_P(Runtimes, LaunchedNode, testing::Values("bpf", "signal"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace unspool::test
