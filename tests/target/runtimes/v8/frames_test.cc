// The names and lines of single stacks, against V8's own stack trace. See programs/blocked.js.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <regex>

#include "target/runtimes/verdicts.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

std::string node_program() { return runtime_program("UNSPOOL_TEST_NODE", "/usr/bin/node"); }

Words blocked_command(const std::string& tier) {
  return {node_program(), "--allow-natives-syntax", tier == "maglev" ? "--maglev" : "--sparkplug",
          source_path("tests/target/runtimes/v8/programs/blocked.js"), tier};
}

void await_read(Process& node) {
  node.await_output("ready");
  node.await([&] { return contents_of(fmt::format("/proc/{}/syscall", node.pid())).starts_with("0 0x0 "); });
}

uint64_t count_with_blocked_path(const std::vector<FoldedStack>& stacks) {
  const Words path = {"outer", "area", "größe_𝒳", "inferred.path.leaf", "block"};
  uint64_t count = 0;
  for (const FoldedStack& stack : stacks)
    count += !is_marked(stack) && !std::ranges::search(stack.frames, path).empty() ? stack.count : 0;
  return count;
}

class NodeTier : public testing::TestWithParam<const char*> {};

TEST_P(NodeTier, HasTheFunctionsAndLinesOfItsOwnStackTrace) {
  const std::string tier = GetParam();
  const char* has_maglev = "parseInt(process.versions.node) >= 22 && !!process.config.variables.v8_enable_maglev";
  if (tier == "maglev" && output_of({node_program(), "-p", has_maglev}) != "true\n")
    GTEST_SKIP() << "this Node was built without Maglev";
  if (geteuid() != 0) GTEST_SKIP() << "reading a process that is no child may need root";
  Process node(blocked_command(tier));
  await_read(node);
  const std::string listing = output_of({tool_path(), "stack", std::to_string(node.pid())});

  const std::regex row(R"(#\d+ +(\S+) +\((.*)\) +/.*/blocked\.js:(\d+))");
  std::string shown;
  int inlined = 0;
  for (const std::string& line : split(listing, '\n')) {
    std::smatch match;
    if (!std::regex_search(line, match, row) || match[1] == "block" || match[1] == "(anonymous)") continue;
    shown += fmt::format("{} {}\n", match[1].str(), match[3].str());
    inlined += match[2] == "inlined" ? 1 : 0;
  }
  EXPECT_EQ(shown, node.finish().out) << listing;
  EXPECT_EQ(inlined > 0, tier != "interpreted" && tier != "baseline") << listing;
  EXPECT_THAT(listing, HasSubstr(" node:fs:"));
  EXPECT_THAT(listing, HasSubstr("node::Start"));
}

INSTANTIATE_TEST_SUITE_P(Runtimes, NodeTier, testing::Values("interpreted", "baseline", "turbofan", "deoptimized"),
                         [](const auto& test) { return test.param; });

// Debian's Node lacks it, so only scripts/test-runtimes runs it.
INSTANTIATE_TEST_SUITE_P(DISABLED_Runtimes, NodeTier, testing::Values("maglev"),
                         [](const auto& test) { return test.param; });

TEST(NodeWaits, HaveJavaScriptFrames) {
  if (geteuid() != 0) GTEST_SKIP() << "the bpf engine needs root";
  Process node({node_program(), "-e", R"(
      function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5); }
      function doze() { for (;;) nap(); }
      console.log("ready"); doze();)"});
  node.await_output("ready");
  const Recorder recorder(User::current, "bpf");
  Process recording = recorder.start({"--off-cpu", "--no-symbols", "-p", std::to_string(node.pid())});
  recording.await([&] { return access((recorder.folder() / "unspool.db").c_str(), F_OK) == 0; });
  recording.await([&] {
    const Words report = {tool_path(), "report", "--off-cpu", "--format", "folded", recorder.folder() / "unspool.db"};
    return run(report).out.find(";doze;nap;") != std::string::npos;
  });
  recording.signal(SIGINT);
  EXPECT_EQ(recording.finish().status, 0);
}

TEST(NodeTrace, ShowsTheJavaScriptThatCallsANativeFunction) {
  if (geteuid() != 0) GTEST_SKIP() << "uprobes need root";
  const Recorder recorder(User::current, "bpf", "trace");
  Words arguments = blocked_command("turbofan");
  arguments.insert(arguments.begin(), {"-f", "libc:write", "--"});
  Process tracing = recorder.start(arguments);
  tracing.await_output("ready");
  tracing.await([&] {
    const Finished report = run({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"});
    return report.status == 0 && count_with_blocked_path(parse_folded(report.out)) > 0;
  });
  EXPECT_EQ(tracing.finish().status, 0);
  EXPECT_GE(count_with_blocked_path(folded_stacks(recorder)), 5);
}

TEST(NodeHeap, MarksThePlaceOfJavaScript) {
  const Recorder recorder(User::current, "auto");
  const Finished finished = recorder.run(
      {"--heap", "--no-symbols", "--", node_program(), "-e", "for (let i = 0; i < 50; ++i) Buffer.alloc(4e6)"});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err,
              HasSubstr("[unread JavaScript] stands for JavaScript frames: the stack was unwound inside"));
}

TEST(UnknownV8, KeepsItsNativeFramesAndSaysWhy) {
  const Recorder recorder;
  const std::string program = recorder.folder() / "future";
  output_of({"gcc", "-O1", "-rdynamic", source_path("tests/target/runtimes/v8/programs/future.c"), "-o", program});
  const Finished finished = recorder.run({"--", program});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.err, HasSubstr("this is V8 99.1, and those of Node 18"));
  EXPECT_THAT(output_of({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"}),
              HasSubstr(";main;[unread JavaScript];[jit];spin"));
}

}  // namespace
}  // namespace unspool::test
