#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <random>

#include "profile/query/shares.h"
#include "report/reported.h"

namespace unspool::report {
namespace {

using testing::HasSubstr;

class Differences : public Reported {
 protected:
  std::string compared(std::vector<std::string> arguments = {}) {
    record(profile());
    record(old.profile(), "old.db");
    arguments.insert(arguments.end(), {"--base", "old.db"});
    const test::Finished finished = command(arguments);
    return finished.out + finished.err;
  }

  test::Example old;
};

TEST_F(Differences, OnlyWhatGotSlowerChanges) {
  old.add(5000, "app", {"main", "steady"});
  old.add(50, "app", {"main", "slower"});
  add(4800, "app", {"main", "steady"});
  add(150, "app", {"main", "slower"});
  EXPECT_THAT(compared(), HasSubstr(R"(Function
  3.0%   150 ms    +100 ms    3.0%   150 ms    +100 ms  app     slower
 97.0%   4.80 s   ~-200 ms   97.0%   4.80 s   ~-200 ms  app     steady
)"));
  const auto first = nlohmann::json::parse(compared({"--format", "json"}))["functions"][0];
  EXPECT_EQ(first["name"], "slower");
  EXPECT_EQ(first["base_self"], 50'000'000);
  EXPECT_EQ(first["self_is_noise"], false);
  EXPECT_THAT(compared({"--compare", "rates"}), HasSubstr("needs two stores, and 'unspool.db' is a recording"));
}

TEST_F(Differences, TimeInTheSystemsCodeCountsForItsCaller) {
  old.add(100, "app", {"main", "__table_MOD_copy"});
  old.add(100, "app", {"main", "other"});
  add(100, "app", {"main", "__table_MOD_copy"});
  add(190, "app", {"main", "other"});
  add(60, "app", {"main", "__table_MOD_copy", "void std::vector<int>::_M_realloc_insert<int>(int&&)"});
  add(60, "app", {"main", "__table_MOD_copy", "__memmove_avx", {"clear_page", Method::kernel}});
  EXPECT_THAT(compared(), HasSubstr("with its system code\n 53.7%   220 ms    +120 ms  app     __table_MOD_copy\n"));
}

TEST_F(Differences, ThreeStandardErrorsHoldNearlyAllOfChance) {
  std::mt19937 random(1);
  std::poisson_distribution<uint64_t> samples(400);
  add(1000, "app", {"main"});
  make_base();
  add(1000, "app", {"main"});
  const Shares shares(shown());
  const auto count_changes = [&](uint64_t added) {
    int changes = 0;
    for (int i = 0; i < 2000; ++i) {
      const Counts counts = {{(samples(random) + added) * 1'000'000}, {samples(random) * 1'000'000}};
      changes += counts.now.self != counts.base.self && !shares.is_noise(counts, &Tally::self) ? 1 : 0;
    }
    return changes;
  };
  EXPECT_LT(count_changes(0), 20);
  EXPECT_GT(count_changes(160), 1960);
}

TEST_F(Differences, CountedCallsHaveNoNoiseAndOtherEventsNoAmounts) {
  old.add_calls({"main", "work"}, {100, 200});
  add_calls({"main", "work"}, {100, 200, 300});
  EXPECT_THAT(compared({"--format", "tree"}), HasSubstr(" 3         +1  work\n"));

  old = {};
  old.add_unequal_weights();
  static_cast<test::Example&>(*this) = {};
  add(5, "app", {"main"});
  EXPECT_THAT(compared(), HasSubstr("Changes are of shares"));
  EXPECT_THAT(compared({"--compare", "amounts"}),
              HasSubstr("cannot compare amounts of cpu-clock with amounts of page-faults"));
}

TEST_F(Differences, FilesThreadsAndLinesArePairedAcrossBuilds) {
  old.add_with_lines(7, {{{"main", 11}}, {{"hash", 14}}});
  add_with_lines(9, {{{"main", 11}}, {{"hash", 17}}});
  profile().functions[1].line += 3;
  old.profile().files[1] = "/src/hash-old.c";
  old.profile().modules[0].path = old.profile().threads[0].executable = "/tmp/a-long-name-of-the-old-app";
  old.profile().threads[0].name = "a-long-name-of-";
  EXPECT_THAT(compared({"--format", "folded"}),
              testing::StartsWith("app;main;hash 7 9\nunspool: warning: Base: Its a-long"));
  EXPECT_THAT(compared({"--format", "lines"}), testing::EndsWith("~+2.00 ms  hash.c:17  hash\n"));
  EXPECT_THAT(compared(), HasSubstr("Its a-long-name-of-the-old-app is compared with app"));
}

TEST_F(Differences, LambdasOfOneBuildOrWithOtherCalleesStayApart) {
  old.add(10, "app", {"f::{lambda()#1}::operator()", "parse"});
  add(11, "app", {"f::{lambda()#2}::operator()", "print"});
  const std::vector<std::string> folded = {"--format", "folded", "--by", "none"};
  EXPECT_EQ(compared(folded), "f::{lambda()#1}::operator();parse 10 0\nf::{lambda()#2}::operator();print 0 11\n");
  profile().functions[1].name = "parse";
  old.profile().modules[0].build_id = profile().modules[0].build_id = "abcd";
  EXPECT_EQ(compared(folded), "f::{lambda()#1}::operator();parse 10 0\nf::{lambda()#2}::operator();parse 0 11\n");
}

TEST_F(Differences, WaitsOfOneSideAloneAreNoChange) {
  old.add(10, "app", {"main"});
  old.add_wait(400, {"main"});
  add(10, "app", {"main"});
  EXPECT_THAT(compared(), testing::AllOf(HasSubstr("none in all"), HasSubstr("Its waits are left out")));
}

TEST_F(Differences, MeasuredWaitsHaveNoNoiseAndAreCutExactly) {
  old.use_event(Event::off_cpu(0));
  old.add_weighing(30'000'000, {"nap"});
  use_event(Event::off_cpu(0));
  add_weighing(200'000'000, {"nap"});
  EXPECT_THAT(compared(), HasSubstr("amounts: +170 ms in all"));
  EXPECT_THAT(compared({"--from", "10ms", "--to", "50ms"}), HasSubstr("amounts: +20.0 ms in all"));
}

TEST_F(Differences, LambdasArePairedByWhatTheyDo) {
  old.add(10, "app", {"f::{lambda at line 5}::operator()"});
  old.add(50, "app", {"f::{lambda at line 6}::operator()"});
  add(50, "app", {"f::{lambda at line 6}::operator()"});
  add(51, "app", {"f::{lambda at line 7}::operator()"});

  old.add(20, "app", {"run<g()::{lambda()#1}>()", "parse"});
  old.add(20, "app", {"run<g()::{lambda()#2}>()", "print"});
  add(21, "app", {"run<g()::{lambda()#1}>()", "check"});
  add(22, "app", {"run<g()::{lambda()#2}>()", "parse"});
  add(23, "app", {"run<g()::{lambda()#3}>()", "print"});

  old.add(3, "app", {"main.h.func1", "gone"});
  old.add(4, "app", {"main.h.func2", "kept"});
  add(5, "app", {"main.h.func1", "kept"});
  EXPECT_EQ(compared({"--format", "folded", "--by", "none"}), R"(f::{lambda at line 6}::operator() 10 50
f::{lambda at line 7}::operator() 50 51
main.h.func1 [in the base];gone 3 0
main.h.func1;kept 4 5
run<g()::{lambda()#1}>();check 0 21
run<g()::{lambda()#2}>();parse 20 22
run<g()::{lambda()#3}>();print 20 23
unspool: warning: Base: Lambdas that seem to have moved are shown by their new names.
)");
}

}  // namespace
}  // namespace unspool::report
