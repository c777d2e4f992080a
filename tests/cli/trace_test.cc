// `unspool trace` on tests/programs/traced.cc, whose calls are known: with uprobes as root, and with hardware
// breakpoints as an ordinary user.

#include <gmock/gmock.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <map>

#include "cli/trace_fixture.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

class Tracing : public TraceFixture {
 protected:
  explicit Tracing(User user = User::current) : TraceFixture(user) {}

  Finished trace_mode(const Words& options, const std::string& mode) {
    const Finished finished = trace(options, {program_, mode});
    EXPECT_EQ(finished.status, 0) << finished;
    return finished;
  }

  void expect_counts_of_mixed() {
    const Finished finished = trace_mode({"-f", "work"}, "mixed");
    EXPECT_EQ(finished.out, output_of({program_, "mixed"}));
    EXPECT_THAT(finished.out, HasSubstr(" 7\n"));
    const std::map<std::string, uint64_t> expected = {{"in_thread;rounds;caller;work", 3000},
                                                      {"mixed;rounds;caller;work", 250},
                                                      {"in_thread;rounds;caller;work;work", 600},
                                                      {"mixed;rounds;caller;work;work", 50},
                                                      {"in_thread;rounds;caller;work;work;work", 600},
                                                      {"mixed;rounds;caller;work;work;work", 50},
                                                      {"in_thread;rounds;work", 600},
                                                      {"mixed;rounds;work", 50}};
    EXPECT_EQ(paths({"in_thread", "mixed"}), expected);
    EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(650 * 8, 650 * 6))));
    EXPECT_EQ(report().at("lost"), 0);
    EXPECT_THAT(finished.err, HasSubstr("1,300 calls of work not returned"));
    EXPECT_THAT(finished.err, HasSubstr("Warning: that is large beside"));
    EXPECT_EQ(finished.err.find("hardware breakpoints: there are 4") != std::string::npos, user_ == User::ordinary);
  }

  const std::string program_ = recorder_.install("traced");
};

using EitherWay = OnEitherEngine<Tracing>;

TEST_P(EitherWay, CountsEachPathThroughThreadsRecursionTailCallsThrowsAndFork) { expect_counts_of_mixed(); }

// The slow calls sleep in the function that they jump to.
TEST_P(EitherWay, FindsFiveSlowCallsAmongTwentyThousand) {
  trace_mode({"-f", "work", "--slower-than", "150ms"}, "spikes");
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(20'000, 20'000))));
  std::map<std::string, uint64_t> found = paths({"spikes"});
  EXPECT_LE(found["spikes;work"], 3);  // a busy machine can make any call slow
  found.erase("spikes;work");
  EXPECT_THAT(found, ElementsAre(Pair("spikes;rare_path;work", 5)));

  const json traced = report().at("trace");
  int in_histogram = 0;
  for (const json& bar : traced.at("functions")[0].at("histogram")) in_histogram += bar[2].get<int>();
  EXPECT_EQ(in_histogram, 20'000);
  for (const json& call : traced.at("slowest")) {
    if (call.at("stack")[1] != "rare_path") continue;
    EXPECT_GE(call.at("duration_ns"), 200'000'000);
    EXPECT_GE(call.at("off_cpu_ns"), 190'000'000);
    EXPECT_LE(call.at("off_cpu_ns"), call.at("duration_ns"));
  }
}

TEST_P(EitherWay, TimesAWrapperToTheEndOfTheLibrarysFunctionThatItJumpsTo) {
  const Finished finished = trace_mode({"-f", "nap", "--slower-than", "150ms"}, "wrappers");
  EXPECT_THAT(finished.err, Not(HasSubstr("tail call")));
  EXPECT_THAT(totals(), ElementsAre(Pair("nap", Pair(10, 10))));
  EXPECT_GE(paths({"wrappers"})["wrappers;nap"], 1);
  EXPECT_GE(report().at("trace").at("functions")[0].at("max_ns"), 200'000'000);
}

TEST_P(EitherWay, LetsAThrowPassTheFunctionThatACallJumpsTo) {
  EXPECT_EQ(trace_mode({"-f", "sort_two", "release"}, "wrappers").out, "1 7\n");
  EXPECT_THAT(totals(), ElementsAre(Pair("release", Pair(1, 1)), Pair("sort_two", Pair(2, 1))));
}

TEST_P(EitherWay, PairsCallsOnFibers) {
  trace_mode({"-f", "work"}, "fibers");
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(3, 3))));
  EXPECT_THAT(paths({"fibers", "on_fiber"}), ElementsAre(Pair("fibers;work", 2), Pair("on_fiber;work", 1)));
}

TEST_P(EitherWay, SeesEveryCallInALibraryThatIsLoadedLaterAndAgain) {
  const Finished finished =
      trace({"-f", "plt_library:library_function"}, {program_, "loads", recorder_.install("plt_library.so")});
  EXPECT_THAT(totals(), ElementsAre(Pair("library_function", Pair(10, 10)))) << finished;
  EXPECT_THAT(finished.err, Not(HasSubstr("Note:")));
}

TEST_P(EitherWay, FollowsProgramsThatAShellStarts) {
  const Finished finished = trace({"-f", "work"}, {"sh", "-c", R"("$0" fibers; "$0" fibers; exit 9)", program_});
  EXPECT_EQ(finished.status, 9) << finished;
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(6, 6))));
}

TEST_P(EitherWay, LeavesAProgramItsOwnSignals) {
  EXPECT_EQ(trace_mode({"-f", "work"}, "signals").out, "42\n");
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(1, 1))));
}

TEST_P(EitherWay, TracesWhatAnIfuncHasChosen) {
  trace_mode({"-f", "indirect"}, "names");
  EXPECT_THAT(paths({"names"}), ElementsAre(Pair("names;chosen_one", 4)));
}

TEST_P(EitherWay, AttachesAndLeavesNothingBehindHoweverItEnds) {
  for (const int ending : {SIGINT, SIGKILL}) {
    Process server({program_, "serves"}, recorder_.launch());
    server.await_output("ready");
    unlink((recorder_.folder() / "unspool.db").c_str());
    Process tracer = recorder_.start({"-f", "work", "-p", std::to_string(server.pid())});
    await_recording(tracer);
    server.send("1000\n");
    server.await_output(user_ == User::current ? "1 probed" : "1 intact");
    if (ending == SIGKILL) server.send("20000\n");
    tracer.signal(ending);
    tracer.finish();
    server.send("1000\n");
    const Finished served = server.finish();
    EXPECT_EQ(served.status, 0);
    EXPECT_THAT(served.out, testing::EndsWith(" intact\n"));
    if (ending == SIGINT) {
      EXPECT_THAT(paths({"serves"}), ElementsAre(Pair("serves;work", 1000)));
    }
  }
}

INSTANTIATE_ON_EITHER_ENGINE(EitherWay);

TEST_F(Tracing, CountsTheSameWithAnOlderKernelsUprobes) {
  recorder_.launch().environment = {"LD_PRELOAD=" + program_path("older_uprobes.so")};
  expect_counts_of_mixed();
}

TEST_F(Tracing, CountsACallOnceWhicheverCloneOrPartItEnters) {
  const std::string symbols = output_of({"nm", program_});
  for (const char* clone : {"checked.part.0\n", "checked.part.0.cold\n", "scaled.constprop.0\n"})
    ASSERT_THAT(symbols, HasSubstr(clone));
  trace_mode({"-f", "checked", "scaled"}, "names");
  EXPECT_THAT(totals(), ElementsAre(Pair("checked", Pair(12, 12)), Pair("scaled", Pair(3, 3))));
}

TEST_F(Tracing, TakesNamesInEveryForm) {
  const auto whole = Pair("shop::Till::add(int)", Pair(2, 2));
  const auto real = Pair("shop::Till::add(double)", Pair(1, 1));
  for (const char* both : {"shop::Till::add", "shop::*", "traced:*Till*"}) {
    trace_mode({"-f", both}, "names");
    EXPECT_THAT(totals(), ElementsAre(real, whole)) << both;
  }
  trace_mode({"-f", "shop::Till::add(int)", "-f", "_ZN4shop4Till3addEd", "-f", "libc:getppid"}, "names");
  EXPECT_THAT(totals(), ElementsAre(Pair("getppid", Pair(10, 10)), real, whole));
}

TEST_F(Tracing, TakesAnAddressInAStrippedFileOnlyIfAFunctionStartsThere) {
  const std::string symbols = output_of({"nm", program_});
  const uint64_t start = std::stoull(symbols.substr(symbols.find(" T work\n") - 16), nullptr, 16);
  const auto named = [](uint64_t address) {
    return (std::ostringstream() << "traced+0x" << std::hex << address).str();
  };
  output_of({"strip", program_});
  trace_mode({"-f", named(start)}, "fibers");
  EXPECT_THAT(totals(), ElementsAre(Pair(named(start), Pair(3, 3))));
  const Finished inside = trace({"-f", named(start + 1)}, {program_, "mixed"});
  EXPECT_EQ(std::pair(inside.status, inside.out), std::pair(2, std::string()));
  EXPECT_THAT(inside.err, HasSubstr("the code there belongs to " + named(start)));
}

TEST_F(Tracing, TakesNamesFromADebugFile) {
  output_of({"sh", "-ec", "mkdir store; objcopy --only-keep-debug traced store/a; strip traced"}, recorder_.launch());
  trace_mode({"-f", "work", "--debug-dir", "store"}, "fibers");
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(3, 3))));
  for (const auto& [name, explanation] : {std::pair("absorbed", "only ever inlined"), {"fowrarder", "mean forwarder?"}})
    EXPECT_THAT(trace({"-f", name, "--debug-dir", "store"}, {program_, "names"}).err, HasSubstr(explanation));
}

TEST_F(Tracing, CountsSharedCodeOnceAndSaysWhatIsInTheVdso) {
  const Finished finished = trace_mode({"-f", "libc:memcpy", "libc:memmove", "libc:time"}, "names");
  EXPECT_THAT(finished.err, HasSubstr("memcpy and memmove are the same code here"));
  EXPECT_THAT(finished.err, HasSubstr("time is not traced"));
  EXPECT_FALSE(totals().contains("memmove"));
}

// Each time that Go grows a stack, a call starts again at another sp.
TEST_F(Tracing, CountsGosCallsOnce) {
  recorder_.folder().write("a.go", R"(package main
    //go:noinline
    func down(n int) int { var room [512]int; room[n % 512] = n; if n == 1 { return 0 }; return down(n - 1) + room[7] }
    func main() { down(24) })");
  output_of({"env", "GOCACHE=" + recorder_.folder() / "cache", "go", "build", "-o", "a", "a.go"}, recorder_.launch());
  for (const Words& threshold : {Words{}, Words{"--slower-than", "1s"}}) {
    Words options = {"-f", "main.down"};
    options.insert(options.end(), threshold.begin(), threshold.end());
    trace(options, {"./a"});
    EXPECT_EQ(totals().at("main.down").first, 24);
  }
}

TEST_F(Tracing, ExplainsNamesThatItCannotTrace) {
  for (const auto& [name, explanation] :
       std::map<std::string, std::string>{{"fowrarder", "did you mean forwarder?"},
                                          {"Till::add", "did you mean shop::Till::add"},
                                          {"absorbed", "only ever inlined in traced"},
                                          {"libabsent:work", "in no library that is loaded"},
                                          {"libc:*", "at most 100"},
                                          {"libc:", "names no function"}}) {
    const Finished finished = trace({"-f", name}, {program_, "names"});
    EXPECT_EQ(finished.status, 2) << finished;
    EXPECT_THAT(finished.err, HasSubstr(explanation));
  }
}

TEST_F(Tracing, RefusesAMisspeltNameInARunningProcessAtOnce) {
  Process server({program_, "serves"});
  server.await_output("ready");
  const Finished finished = recorder_.run({"-f", "wrok", "-p", std::to_string(server.pid())});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("did you mean work"));
}

TEST_F(Tracing, CountsLostEvents) {
  Process server({program_, "serves"});
  server.await_output("ready");
  Process tracer = recorder_.start({"-f", "work", "-p", std::to_string(server.pid())});
  await_recording(tracer);
  tracer.signal(SIGSTOP);
  server.send("40000\n");
  server.await_output("1 probed");
  tracer.signal(SIGCONT);
  server.finish();
  EXPECT_THAT(tracer.finish().err, HasSubstr("of events lost"));
  const auto [calls, returned] = totals().at("work");
  EXPECT_LT(calls, 40'000);
  EXPECT_GE(calls + report().at("lost").get<int>(), 40'000);
}

TEST(Breakpoints, SayWhatTheirNumberLimits) {
  const Recorder recorder(User::ordinary, "perf", "trace");
  const std::string program = recorder.install("traced");
  const Finished untimed = recorder.run({"-f", "work", "caller", "rounds", "mixed", "--", program, "mixed"});
  EXPECT_THAT(untimed.err, HasSubstr("Calls are not timed"));
  EXPECT_EQ(recorder.read().samples, 650 * 13 + 5);
  const Finished refused = recorder.run({"-f", "work", "caller", "rounds", "mixed", "finish", "--", program, "mixed"});
  EXPECT_EQ(std::pair(refused.status, refused.out), std::pair(2, std::string()));
  EXPECT_THAT(refused.err, HasSubstr("5 entries, and there are only 4"));
}

TEST(Breakpoints, DoNotTellRootToBecomeRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Recorder recorder(User::current, "perf", "trace");
  const Finished finished =
      recorder.run({"-f", "work", "caller", "rounds", "mixed", "finish", "--", recorder.install("traced"), "mixed"});
  EXPECT_THAT(finished.err, HasSubstr("leave out --engine perf"));
  EXPECT_THAT(finished.err, Not(HasSubstr("root")));
}

TEST(Threshold, NeedsAUnit) {
  const Finished finished = run({tool_path(), "trace", "-f", "work", "--slower-than", "5", "--", "true"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, testing::HasSubstr("5ms"));
}

}  // namespace
}  // namespace unspool::test
