// Python's stacks, against the paths that Python itself gives and those that the programs' sources show.

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <sstream>

#include "target/runtimes/python/line_table.h"
#include "target/runtimes/verdicts.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Words python(const std::string& program, const std::string& argument, Words before = {}) {
  before.insert(before.end(), {runtime_program("UNSPOOL_TEST_PYTHON", "/usr/bin/python3"),
                               source_path("tests/target/runtimes/python/programs/" + program), argument});
  return before;
}

Words only(const Words& frames, const std::set<std::string>& names) {
  Words kept;
  std::ranges::copy_if(frames, std::back_inserter(kept),
                       [&](const std::string& frame) { return names.contains(frame); });
  return kept;
}

// Whether these come in this order, with any others between.
bool has_in_order(const Words& frames, const Words& wanted) {
  auto next = frames.begin();
  return std::ranges::all_of(wanted, [&](const std::string& name) {
    next = std::find_if(next, frames.end(), [&](const std::string& frame) { return frame.starts_with(name); });
    return next != frames.end() && (++next, true);
  });
}

double weight_with(const std::vector<FoldedStack>& stacks, const Words& wanted) {
  uint64_t weight = 0;
  for (const FoldedStack& stack : stacks) weight += has_in_order(stack.frames, wanted) ? stack.count : 0;
  return static_cast<double>(weight);
}

Verdicts judge_paths(const Recorder& recorder, const std::string& printed) {
  std::set<std::string> names = {"spin"};
  std::set<Words> paths;
  for (const std::string& line : split(printed, '\n')) {
    Words path = split(line, ';');
    if (path.size() < 2) continue;
    names.insert(path.begin(), path.end());
    paths.insert(path);
    for (path.back() = "spin"; !path.empty(); path.pop_back()) paths.insert(path);
  }
  return judge(folded_stacks(recorder), [&](const FoldedStack& stack) -> std::optional<bool> {
    if (stack.comm != "judged") return std::nullopt;
    const Words path = only(stack.frames, names);
    // Only a thread's first and last moments are in no function of the program.
    if (path.empty())
      return has_in_order(stack.frames, {"[unread"}) || has_in_order(stack.frames, {"qsort"}) ? std::optional(false)
                                                                                              : std::nullopt;
    const bool has_c_between = !has_in_order(path, {"inner_callback"}) ||
                               has_in_order(stack.frames, {"outer_callback", "ffi_call", "inner_callback"});
    return paths.contains(path) && has_c_between && !has_in_order(stack.frames, {"spin", "Py_RunMain"});
  });
}

class Python : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "the bpf engine needs root";
  }
};

class PythonPaths : public testing::TestWithParam<std::string> {};

TEST_P(PythonPaths, AreThoseThatPythonGives) {
  if (geteuid() != 0 && GetParam() == "bpf") GTEST_SKIP() << "the bpf engine needs root";
  const Recorder recorder(User::current, GetParam());
  const Finished finished = recorder.run(python("paths.py", std::to_string(length_factor()), {"--"}));
  ASSERT_EQ(finished.status, 0) << finished;
  judge_paths(recorder, finished.out).expect(GetParam(), 0.995);
}

INSTANTIATE_TEST_SUITE_P(Engines, PythonPaths, testing::Values("bpf", "signal"),
                         [](const auto& test) { return test.param; });

TEST_F(Python, IsFoundInARunningProcessOfAnotherNamespace) {
  Process target(python("paths.py", "0", {"unshare", "--pid", "--mount-proc", "--kill-child"}));
  target.await_output("ready");
  const Recorder recorder(User::current, "bpf");
  Process recording = recorder.start({"-p", std::to_string(target.pid())});
  recording.await([&] {
    usleep(100'000);
    const Finished report = run({tool_path(), "report", "--format", "folded", recorder.folder() / "unspool.db"});
    return weight_with(parse_folded(report.out), {"planted", "rounds", "leaf"}) >= 150;
  });
  recording.signal(SIGINT);
  ASSERT_EQ(recording.finish().status, 0);
  target.signal(SIGKILL);
  const Verdicts verdicts = judge_paths(recorder, target.finish().out);
  EXPECT_GE(verdicts.right, 100);
  EXPECT_LE(verdicts.wrong.samples, 3 + verdicts.right / 200);
}

TEST_F(Python, HasItsFileAndLine) {
  const Recorder recorder(User::current, "bpf");
  const Finished finished = recorder.run(python("jobs.py", "compute", {"--"}));
  const Words lines = split(contents_of(python("jobs.py", "")[1]), '\n');
  const auto hot =
      std::ranges::find_if(lines, [](const std::string& line) { return line.ends_with("# the hot line"); });
  const std::string query =
      "SELECT l.line FROM places l JOIN functions f ON f.id = l.function JOIN files s ON s.id = l.file "
      "WHERE f.name = 'burn' AND s.path LIKE '%/programs/jobs.py' AND f.line = 12";
  const Words found = split(output_of({"sqlite3", recorder.folder() / "unspool.db", query}), '\n');
  EXPECT_THAT(found, testing::Contains(std::to_string(hot - lines.begin() + 1))) << finished;
  EXPECT_THAT(found, testing::Each(testing::AnyOf("", "12", "13", "14", "15")));
}

TEST(PythonByPerf, IsMarkedAsUnreadWithTheReason) {
  const Recorder recorder(User::current, "perf");
  const Finished finished = recorder.run(python("jobs.py", "compute", {"--"}));
  const std::vector<FoldedStack> stacks = folded_stacks(recorder);
  EXPECT_EQ(weight_with(stacks, {"burn"}), 0);
  EXPECT_GE(weight_with(stacks, {"Py_RunMain", "[unread Python]"}), 100);
  EXPECT_THAT(finished.err, HasSubstr("[unread Python] stands for Python frames"));
}

TEST(PythonAsOrdinaryUser, GetsAnEngineThatCopiesItsFrames) {
  Recorder recorder(User::ordinary, "auto");
  recorder.launch().environment = {"PATH=/usr/bin"};
  const std::string script =
      recorder.folder().write("job", "#!/usr/bin/env python3\n" + contents_of(python("jobs.py", "")[1]));
  ASSERT_EQ(chmod(script.c_str(), 0755), 0);
  const Finished finished = recorder.run({"--", script, "compute"});
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_GE(weight_with(folded_stacks(recorder), {"<module>", "compute", "burn"}), 100) << finished;
}

TEST(PythonHeap, BelongsToTheFunctionsThatAllocate) {
  const Recorder recorder(User::current, "auto");
  output_of(
      Words{tool_path(), "record", "--heap=all", "--", python("jobs.py", "")[0], python("jobs.py", "")[1], "allocate"},
      {.folder = recorder.folder().path()});
  const std::vector<FoldedStack> stacks = folded_stacks(recorder, {"--event", "heap-bytes"});
  EXPECT_NEAR(weight_with(stacks, {"<module>", "allocate", "hoard"}), 17 << 20, 1 << 16);
  EXPECT_NEAR(weight_with(stacks, {"<module>", "allocate", "hoard_less"}), 1 << 20, 1 << 16);
  EXPECT_NEAR(weight_with(stacks, {"<module>", "allocate", "ffi_call"}), 21 << 20, 1 << 16);
}

TEST_F(Python, FramesOfAnotherInterpreterAreShownOrMarked) {
  for (const char* engine : {"bpf", "signal"}) {
    const Recorder recorder(User::current, engine);
    const Finished finished = recorder.run(python("jobs.py", "in_other_interpreter", {"--"}));
    ASSERT_EQ(finished.status, 0) << finished;
    std::vector<FoldedStack> stacks = folded_stacks(recorder);
    const double marked = weight_with(stacks, {"[unread Python]"});
    std::erase_if(stacks, is_marked);
    EXPECT_GE(marked + weight_with(stacks, {"in_other_interpreter", "guest"}), 400) << engine;
    EXPECT_LE(weight_with(stacks, {"guest"}) - weight_with(stacks, {"in_other_interpreter", "guest"}), 10) << engine;
  }
}

TEST_F(Python, WaitsHaveTheirFunctions) {
  for (const char* engine : {"bpf", "perf"}) {
    const Recorder recorder(User::current, engine);
    ASSERT_EQ(recorder.run(python("jobs.py", "wait", {"--off-cpu", "--"})).status, 0);
    const std::vector<FoldedStack> stacks = folded_stacks(recorder);
    // The perf engine can read only a wait that outlasts the recorder's delay.
    const bool is_exact = engine == std::string("bpf");
    if (is_exact) {
      EXPECT_GE(weight_with(stacks, {"<module>", "wait", "doze"}), 50);
    }
    EXPECT_GE(
        weight_with(stacks, {"<module>", "wait", "nap"}) + (is_exact ? 0 : weight_with(stacks, {"[unread Python]"})),
        290)
        << engine;
    EXPECT_EQ(weight_with(stacks, {"doze", "nap"}) + weight_with(stacks, {"burn", "clock_nanosleep"}), 0);
  }
}

TEST_F(Python, OtherEventsHaveTheirFunctions) {
  const Recorder recorder(User::current, "bpf");
  ASSERT_EQ(recorder.run(python("jobs.py", "fault", {"-e", "page-faults", "--"})).status, 0);
  EXPECT_NEAR(static_cast<double>(recorder.amounts("page-faults")["touch"]), 4096, 400);
}

TEST_F(Python, CallersOfATracedFunctionAreNamed) {
  const Recorder recorder(User::current, "bpf", "trace");
  const Finished finished = recorder.run(python("jobs.py", "call", {"-f", "getppid", "--"}));
  ASSERT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(weight_with(folded_stacks(recorder), {"<module>", "call", "ask"}), 5) << finished;
}

TEST_F(Python, StackShowsWaitingAndRunningThreads) {
  Process target(python("jobs.py", "hang"));
  target.await_output("ready");
  Words threads;
  // The first two threads may not have reached their waits yet.
  target.await([&] {
    threads = {""};
    for (const std::string& line : split(output_of({tool_path(), "stack", std::to_string(target.pid())}), '\n'))
      (line.empty() ? threads.emplace_back() : threads.back()) += line + "\n";
    return threads.size() >= 3 && threads[0].find("read_input") != std::string::npos &&
           threads[1].find("wait_for_lock") != std::string::npos && threads[2].find("burn") != std::string::npos;
  });
  EXPECT_THAT(threads[0], testing::ContainsRegex("read_input.* hang .*<module>.*Py_RunMain"));
  EXPECT_THAT(threads[2], testing::ContainsRegex("burn.*stay_busy.*_bootstrap"));
  EXPECT_THAT(threads, testing::Each(Not(HasSubstr("[unread"))));
}

TEST(PythonLines, AreThoseThatPythonGives) {
  const Words described = split(output_of(python("line_tables.py", "")), '\n');
  const int minor = std::stoi(described.at(0));
  int checked = 0;
  for (const std::string& code : std::span(described).subspan(1)) {
    std::istringstream words(code);
    uint32_t first_line = 0;
    std::string hex;
    words >> first_line >> hex;
    std::vector<uint8_t> bytes;
    for (size_t i = 1; i < hex.size(); i += 2)
      bytes.push_back(static_cast<uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
    const target::python::LineTable whole(minor, first_line, bytes, true);
    const target::python::LineTable part(minor, first_line, std::span(bytes).first(bytes.size() / 2), false);
    for (uint32_t position = 0, line = 0; words >> position >> line; ++checked) {
      ASSERT_EQ(whole.line_at(position), line) << code;
      ASSERT_EQ(part.line_at(position), part.reaches(position) ? line : 0) << code;
    }
  }
  EXPECT_GT(checked, 4000);
}

}  // namespace
}  // namespace unspool::test
