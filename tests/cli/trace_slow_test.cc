// Where `unspool trace` says that slow calls spent their time, against the known paths of tests/programs/slow_calls.c.

#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "cli/trace_fixture.h"
#include "support/clock.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The time of a breakdown's part below a direct callee of the traced function.
uint64_t time_in(const json& part, const std::string& callee) {
  uint64_t time_ns = 0;
  for (const json& path : part.at("stacks")) {
    if (!path.at("stack").empty() && path.at("stack").back() == callee) time_ns += path.at("time_ns").get<uint64_t>();
  }
  return time_ns;
}

// A busy machine loses ticks, and makes any call longer.
void expect_computing(const json& breakdown, const std::string& callee = "compute") {
  const json& on_cpu = breakdown.at("on_cpu");
  EXPECT_GE(time_in(on_cpu, callee), 20 * millisecond) << breakdown;
  EXPECT_GE(time_in(on_cpu, callee), on_cpu.at("sampled_ns").get<uint64_t>() * 3 / 4) << breakdown;
}

void expect_whole(const json& breakdown) {
  uint64_t sum_ns = breakdown.at("preempted_ns").get<uint64_t>() + breakdown.at("unknown_ns").get<uint64_t>();
  for (const char* part : {"on_cpu", "waiting"}) {
    sum_ns += breakdown.at(part).at("time_ns").get<uint64_t>();
    EXPECT_LE(breakdown.at(part).at("sampled_ns"), breakdown.at(part).at("time_ns"));
  }
  EXPECT_EQ(sum_ns, breakdown.at("duration_ns"));
}

// An ordinary user's share is too small on a machine with many CPUs.
bool lacks_locked_memory(const Finished& finished) {
  return finished.err.find("raise 'ulimit -l'") != std::string::npos;
}

class Slow : public TraceFixture {
 protected:
  using TraceFixture::TraceFixture;

  // The slowest call that has this first argument.
  json call_with(int64_t argument, const std::string& function) const {
    const json all = report();
    for (const json& call : all.at("trace").at("slowest")) {
      if (call.at("function") == function && call.at("arg1") == argument) return call;
    }
    throw std::runtime_error("no such call in " + all.dump());
  }

  std::string report_on(const std::string& event, const std::string& format) const {
    return output_of({tool_path(), "report", "--event", event, "--format", format, "--by", "arg1",
                      recorder_.folder() / "unspool.db"});
  }

  // A thread may be preempted on its way to sleep.
  void expect_napping(const json& breakdown, const std::string& callee = "nap") const {
    const json& waiting = breakdown.at("waiting");
    EXPECT_GE(waiting.at("time_ns").get<uint64_t>() + breakdown.at("preempted_ns").get<uint64_t>(), 150 * millisecond);
    EXPECT_EQ(time_in(waiting, callee) >= 20 * millisecond, user_ == User::current) << breakdown;
  }

  std::string program_ = recorder_.install("slow_calls");
};

using SlowCalls = OnEitherEngine<Slow>;

TEST_P(SlowCalls, EachShowsItsOwnCauseAndValues) {
  const Finished finished = trace(
      {"-f", "handle", "--slower-than", "100ms", "--arg", "1:s32", "--arg", "2", "--return=s32"}, {program_, "serves"});
  ASSERT_EQ(finished.status, 0) << finished;
  if (lacks_locked_memory(finished)) GTEST_SKIP() << finished.err;
  const json computing = call_with(-1, "handle");
  const json napping = call_with(-2, "handle");
  expect_computing(computing.at("breakdown"));
  expect_napping(napping.at("breakdown"));
  EXPECT_EQ(time_in(napping.at("breakdown").at("on_cpu"), "compute"), 0);
  EXPECT_EQ(time_in(computing.at("breakdown").at("waiting"), "nap"), 0);
  EXPECT_EQ(computing.at("arg2"), int64_t{7} << 32);
  EXPECT_EQ(computing.at("return"), -7);
  EXPECT_EQ(napping.at("return"), -14);

  const json sum = report().at("trace").at("functions")[0].at("breakdown");
  expect_computing(sum);
  expect_napping(sum);
  for (const json& breakdown : {computing.at("breakdown"), napping.at("breakdown"), sum}) expect_whole(breakdown);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("arg1=-2, arg2=30064771072"), HasSubstr("slow calls of handle")));
  EXPECT_THAT(finished.err, user_ == User::current ? HasSubstr("  nap") : HasSubstr("waiting (no stacks)"));

  EXPECT_THAT(report_on("cpu-clock", "folded"), AllOf(HasSubstr(";serve;handle;compute;spin"),
                                                      Not(HasSubstr("between_calls")), Not(HasSubstr("main;compute"))));
  const json ticks = json::parse(report_on("cpu-clock", "json"));
  EXPECT_EQ(ticks.at("samples"), sum.at("on_cpu").at("samples"));
  EXPECT_FALSE(ticks.contains("trace"));
  EXPECT_GT(ticks.at("complete"), ticks.at("samples").get<int>() / 2);
  const Finished by_duration =
      Process({tool_path(), "report", "--event", "cpu-clock", "--by", "duration"}, recorder_.launch()).finish();
  EXPECT_THAT(by_duration.err, HasSubstr("no such label"));
  if (user_ == User::ordinary) return;
  EXPECT_THAT(report_on("off-cpu", "folded"),
              AllOf(HasSubstr("arg1=-2;"), HasSubstr(";serve;handle;nap;"), Not(HasSubstr("between_calls"))));
}

// forward() jumps to descend(), so it is in no sample's stack.
TEST_P(SlowCalls, IncludeThoseWithinThemAndCountEachMomentOnce) {
  Words options = {"--slower-than", "100ms", "--arg", "1:s32", "-f", "descend"};
  if (user_ == User::current) options.emplace_back("forward");
  const Finished finished = trace(options, {program_, "nests"});
  if (lacks_locked_memory(finished)) GTEST_SKIP() << finished.err;
  const json inner = call_with(0, "descend").at("breakdown");
  const json outer = call_with(1, "descend").at("breakdown");
  expect_computing(inner);
  expect_computing(outer);
  expect_napping(outer);
  EXPECT_EQ(time_in(inner.at("waiting"), "nap"), 0);
  const json all = report();
  EXPECT_EQ(all.at("trace").at("functions")[0].at("breakdown"), outer);
  if (user_ == User::ordinary) return;
  const json forward = all.at("trace").at("functions")[1].at("breakdown");
  expect_computing(forward, "descend");
  expect_napping(forward, "descend");
  EXPECT_EQ(all.at("events")[1].at("samples"), forward.at("on_cpu").at("samples"));
}

INSTANTIATE_ON_EITHER_ENGINE(SlowCalls);

TEST_F(Slow, CallsOfARunningProcessAreSampledToo) {
  Process server({program_, "attached"});
  server.await_output("ready");
  Process other({"sh", "-c", "echo ready; read end"});
  other.await_output("ready");
  const std::string pids = std::to_string(other.pid()) + ",2147483647," + std::to_string(server.pid());
  Process tracer = recorder_.start({"-f", "handle", "--slower-than", "100ms", "--arg", "1:s32", "-p", pids});
  await_recording(tracer);
  server.send("\n");
  server.finish();
  other.finish();
  EXPECT_THAT(tracer.finish().err, AllOf(HasSubstr("no process 2147483647"), Not(HasSubstr("no function"))));
  EXPECT_EQ(Process({tool_path(), "report", "--by", "traced", "-o", "a.html"}, recorder_.launch()).finish().status, 0);
  expect_computing(call_with(-1, "handle").at("breakdown"));
}

// Three goroutines take turns on the threads, and two of them are in calls.
TEST_F(Slow, CallsOfGoKeepTheSamplesOfTheirGoroutine) {
  recorder_.folder().write("a.go", R"(package main
    import "runtime"
    type server struct{ sum int }
    func (s *server) spin() { for i := 0; i < 2000000; i++ { s.sum = s.sum * 3 + i }; runtime.Gosched() }
    //go:noinline
    func (s *server) left() { for i := 0; i < 100; i++ { s.spin() } }
    //go:noinline
    func (s *server) right() { for i := 0; i < 100; i++ { s.spin() } }
    //go:noinline
    func (s *server) handle(side int) int { if side < 0 { s.left() } else { s.right() }; return side * 10 }
    func main() {
      done := make(chan int)
      go func() { done <- new(server).handle(-5) }()
      go func() { done <- new(server).handle(6) }()
      new(server).left(); <-done; <-done })");
  output_of({"env", "GOCACHE=" + recorder_.folder() / "cache", "go", "build", "-o", "a", "a.go"}, recorder_.launch());
  const std::string handle = "main.(*server).handle";
  trace({"-f", handle, "--slower-than", "1ms", "-F", "4999", "--arg", "2", "--return"}, {"./a"});
  const json calls = report().at("trace").at("slowest");
  ASSERT_EQ(calls.size(), 2);
  for (const json& call : calls) {
    const bool is_left = call.at("arg2") == -5;
    EXPECT_EQ(call.at("return"), is_left ? -50 : 60);
    const json& on_cpu = call.at("breakdown").at("on_cpu");
    EXPECT_EQ(time_in(on_cpu, "main.(*server).left") > 0, is_left) << call;
    EXPECT_EQ(time_in(on_cpu, "main.(*server).right") > 0, !is_left) << call;
    expect_whole(call.at("breakdown"));
  }
}

class PastedNames : public TraceFixture {
 protected:
  // Traces the names together, and gives the functions that were called.
  std::map<std::string, int> calls_of(const std::set<std::string>& names, const Words& command) {
    Words options = {"-f"};
    options.insert(options.end(), names.begin(), names.end());
    const Finished finished = trace(options, command);
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_THAT(finished.err, Not(HasSubstr("Not traced")));
    std::map<std::string, int> calls;
    for (const auto& [name, counts] : totals()) calls[name] = counts.first;
    return calls;
  }

  std::string program_ = recorder_.install("odd_names");
};

TEST_F(PastedNames, FromAFoldedReportEachMeanTheirOneFunction) {
  trace({"-f", "reached"}, {program_});
  std::set<std::string> names;
  for (const FoldedStack& stack : recorder_.read().stacks) names.insert(stack.frames.end()[-2]);
  ASSERT_EQ(names.size(), 18) << testing::PrintToString(names);
  std::map<std::string, int> expected;
  for (const std::string& name : names)
    expected[name == "<[u8: 4] as shop>::sum" ? "<[u8; 4] as shop>::sum" : name] = 1;
  names.insert("qsort@plt");
  expected["qsort"] = 1;
  EXPECT_EQ(calls_of(names, {program_}), expected);

  for (const auto& [name, explanation] : {std::pair("Handle::operator*() const", "only ever inlined"),
                                          {"vfs_read", "only of the kernel"},
                                          {"[vdso]+0x7c0", "only code in a file"},
                                          {"__vdso_clock_gettime", "vDSO"}}) {
    const Finished finished = trace({"-f", name}, {program_});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr(explanation));
  }
}

TEST_F(PastedNames, MayHaveBeenShortenedForATerminal) {
  trace({"-f", "reached"}, {program_, "long"});
  const Words frames = recorder_.read().stacks.at(0).frames;
  std::map<std::string, int> expected;
  for (auto name = frames.end() - 4; name != frames.end() - 1; ++name) expected[*name] = 1;

  Launch on_terminal = recorder_.launch();
  on_terminal.terminal = true;
  std::istringstream summary(Process({tool_path(), "report"}, on_terminal).finish().err);
  std::set<std::string> shortened;
  for (std::string line; std::getline(summary, line);) {
    if (line.starts_with(std::string(12, ' ')) && line.find("...") != std::string::npos)
      shortened.insert(line.substr(12, line.find('\r') - 12));
  }
  ASSERT_EQ(shortened.size(), 3) << summary.str();
  EXPECT_EQ(calls_of(shortened, {program_, "long"}), expected);
}

TEST_F(PastedNames, ACloneHasNoValuesRatherThanWrongOnes) {
  const Finished finished = trace({"-f", "cloned", "--arg", "1", "--return"}, {program_});
  EXPECT_THAT(finished.err, HasSubstr("have no arguments or return value"));
  const json call = report().at("trace").at("slowest").at(0);
  EXPECT_FALSE(call.contains("arg1") || call.contains("return")) << call;
}

TEST(TraceOptions, AreChecked) {
  for (const auto& [option, message] : {std::pair("--arg=7", "from 1 to 6"),
                                        {"--arg=1:int", "C's int is s32"},
                                        {"--return=u64", "not a type"},
                                        {"-F99", "give --slower-than too"}}) {
    const Finished finished = Process({tool_path(), "trace", "-f", "main", option, "--", "true"}).finish();
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace unspool::test
