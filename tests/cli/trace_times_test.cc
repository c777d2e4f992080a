// The counts and times of `unspool trace` for recursion and tail calls, against tests/programs/call_shapes.c's own.

#include <gmock/gmock.h>

#include "cli/trace_fixture.h"
#include "support/clock.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Times : public TraceFixture {
 protected:
  using TraceFixture::TraceFixture;

  // Gives the time that the program has measured around its calls.
  uint64_t trace_case(const Words& options, Words arguments) {
    arguments.insert(arguments.begin(), program_);
    finished_ = trace(options, arguments);
    EXPECT_EQ(finished_.status, 0) << finished_;
    return std::stoull(finished_.out);
  }

  json function() const { return report().at("trace").at("functions")[0]; }

  static std::vector<Words> with_and_without_threshold(const std::string& name) {
    return {{"-f", name}, {"-f", name, "--slower-than", "1ms"}, {"-f", name, "--slower-than", "100s"}};
  }

  std::string program_ = recorder_.install("call_shapes");
  Finished finished_;
};

using CallTimes = OnEitherEngine<Times>;

TEST_P(CallTimes, CountEachMomentOfARecursionOnce) {
  for (const Words& options : with_and_without_threshold("descend")) {
    const uint64_t own_ns = trace_case(options, {"recurses", "10", "8", "50000"});
    EXPECT_THAT(totals(), ElementsAre(Pair("descend", Pair(10, 10))));
    EXPECT_GE(function().at("total_ns"), 50 * millisecond);
    EXPECT_LE(function().at("total_ns"), own_ns);
    EXPECT_EQ(function().at("total_ns"), function().at("max_ns"));
  }
}

TEST_P(CallTimes, CountARecursionOnceForEachCallerAndAfterAFilter) {
  const uint64_t own_ns = trace_case({"-f", "descend"}, {"recurses", "10", "8", "50000"});
  const json filtered = json::parse(
      output_of({tool_path(), "report", "--format", "json", "--match", "main", recorder_.folder() / "unspool.db"}));
  EXPECT_EQ(filtered.at("trace").at("functions")[0].at("total_ns"), function().at("total_ns"));
  ASSERT_EQ(filtered.at("trace").at("callers").size(), 2);
  for (const json& caller : filtered.at("trace").at("callers")) {
    EXPECT_GE(caller.at("total_ns"), 50 * millisecond);
    EXPECT_LE(caller.at("total_ns"), own_ns);
  }
}

// Four calls sleep for 20 ms, and a fifth for as long again around the fourth.
TEST_P(CallTimes, IncludeWhatACallJumpsToThroughAPointer) {
  for (const Words& options : with_and_without_threshold("dispatch")) {
    const uint64_t own_ns = trace_case(options, {"jumps"});
    EXPECT_THAT(totals(), ElementsAre(Pair("dispatch", Pair(5, 5)))) << finished_;
    EXPECT_GT(function().at("histogram")[0][1], 20 * millisecond);
    EXPECT_GE(function().at("max_ns"), 40 * millisecond);
    EXPECT_GE(function().at("total_ns"), 100 * millisecond);
    EXPECT_LE(function().at("total_ns"), own_ns);
  }
}

TEST_P(CallTimes, AreNotTakenFromTheNextCalleeAfterAThrow) {
  const std::string thrower = recorder_.install("thrown_past");
  for (const Words& options : with_and_without_threshold("traced")) {
    const Finished finished = trace(options, {thrower});
    EXPECT_THAT(totals(), ElementsAre(Pair("traced", Pair(3, 2)))) << finished;
    EXPECT_LT(function().at("max_ns"), 200 * millisecond);
  }
}

TEST_P(CallTimes, ComeWithNoValuesWhereClangHasDroppedAParameter) {
  const std::string with_dwarf = recorder_.install("dropped");
  const auto trace_argument = [&](const std::string& name, const std::string& path) {
    return trace({"-f", name, "--arg", "1"}, {path}).err;
  };
  EXPECT_THAT(trace_argument("trimmed", with_dwarf), HasSubstr("calls of trimmed have no arguments"));
  EXPECT_THAT(trace_argument("intact", with_dwarf), testing::ContainsRegex("arg1.333"));
  EXPECT_THAT(trace_argument("trimmed", recorder_.install("dropped_bare")), HasSubstr("trimmed are unverified"));
}

// Only a breakpoint can be set in generated code.
TEST_P(CallTimes, AreMissingRatherThanShortWhereTheEndCannotBeSeen) {
  trace_case({"-f", "dispatch"}, {"generates"});
  if (user_ == User::ordinary) {
    EXPECT_GE(function().at("max_ns"), 20 * millisecond);
  } else {
    EXPECT_THAT(totals(), ElementsAre(Pair("dispatch", Pair(1, 0))));
    EXPECT_THAT(finished_.err, HasSubstr("have no time"));
  }
}

// With a trap in each round, this would outlast the time-out.
TEST_P(CallTimes, LeaveNoProbeInALoopThatPassesAReturnAddress) {
  trace_case({"-f", "dispatch"}, {"passes", "300000000"});
  EXPECT_THAT(totals(), ElementsAre(Pair("dispatch", Pair(1, 1))));
}

TEST_P(CallTimes, KeepEveryStackOfAThousandRecursiveCalls) {
  for (const char* frame_size : {"8", "960"}) {
    trace_case({"-f", "descend"}, {"recurses", "1000", frame_size, "0"});
    EXPECT_THAT(totals(), ElementsAre(Pair("descend", Pair(1000, 1000)))) << finished_;
    EXPECT_EQ(report().at("complete"), 1000);
    EXPECT_EQ(report().at("lost"), 0);
  }
}

TEST_P(CallTimes, CountAThousandRecursiveCallsOfAStaticProgram) {
  program_ = recorder_.install("call_shapes_static");
  trace_case({"-f", "descend"}, {"recurses", "1000", "960", "0"});
  EXPECT_GE(totals().at("descend").first, 990) << finished_;
}

TEST_P(CallTimes, CountAThousandRecursiveCallsOfGo) {
  recorder_.folder().write("a.go", R"(package main
    //go:noinline
    func down(n int) int { var room [16]int; room[n % 16] = n; if n == 1 { return 0 }; return down(n - 1) + room[7] }
    func main() { down(1000) })");
  output_of({"env", "GOCACHE=" + recorder_.folder() / "cache", "go", "build", "-o", "a", "a.go"}, recorder_.launch());
  const Finished finished = trace({"-f", "main.down"}, {"./a"});
  EXPECT_NEAR(totals().at("main.down").first, 1000, 9) << finished;
}

INSTANTIATE_ON_EITHER_ENGINE(CallTimes);

}  // namespace
}  // namespace unspool::test
