// Shares are of weights, and of one event. exports/ and page_test.cc test the same for their formats.

#include <nlohmann/json.hpp>

#include "report/reported.h"

namespace unspool::report {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Weights : public Reported {};

TEST_F(Weights, DecideTheSharesInText) {
  add_unequal_weights();
  const std::string lines = R"(
 90.0%      900   90.0%      900  heavy.c:12  heavy
 10.0%      100   10.0%      100  light.c:14  light
)";
  EXPECT_EQ(text("summary"), R"(app --fast
10 samples in 1.50 s (page-faults), weighted to 1,000 events
100.0%  complete stacks (10)

  Self   Events   Total   Events  Module  Function
 90.0%      900   90.0%      900  app     heavy
 10.0%      100   10.0%      100  app     light

  Self   Events   Total   Events  Line        Function)" +
                                 lines);
  EXPECT_THAT(text("lines"), EndsWith(lines));
  EXPECT_THAT(text("tree"),
              EndsWith(" 90.0%      900   90.0%      900  |- heavy\n 10.0%      100   10.0%      100  `- light\n"));
  EXPECT_THAT(text("callers", {.function = "light"}),
              EndsWith(" 10.0%      100   10.0%      100  main\n 10.0%      100   10.0%      100  app\n"));
  const nlohmann::json json = nlohmann::json::parse(text("json"));
  EXPECT_EQ(json["samples"], 10);
  EXPECT_EQ(json["weight"], 1000);
  EXPECT_EQ(json["unit"], "count");
}

TEST_F(Weights, AreShownInTheUnitOfTheirEvent) {
  add_unequal_weights("heap", profile::Unit::bytes);
  EXPECT_THAT(text("summary"), HasSubstr("(heap), weighted to 1,000 bytes\n"));
  profile().run.events[0].unit = profile::Unit::nanoseconds;
  EXPECT_THAT(text("summary"), HasSubstr("(heap), weighted to 1.00 us\n"));
}

TEST_F(Weights, FoldedCountsSamplesOnlyIfAllWeighTheSame) {
  use_event({.name = "cycles", .period = 0});
  add_weighing(500, {"a"});
  add_weighing(500, {"a"});
  add_weighing(500, {"b"});
  EXPECT_EQ(text("folded"), "app;a 2\napp;b 1\n");
  EXPECT_THAT(text("summary"), HasSubstr("weighted to 1,500 events"));
  add_weighing(1000, {"b"});
  EXPECT_EQ(text("folded"), "app;a 1000\napp;b 1500\n");
  profile().samples.back().count = 2;
  EXPECT_EQ(text("folded"), "app;a 2\napp;b 3\n");
}

TEST_F(Weights, FoldedCountsSamplesOnBothSidesOrOnNeither) {
  use_event({.name = "cycles", .period = 0});
  add_weighing(70, {"a"});
  add_weighing(70, {"a"});
  make_base();
  add_weighing(500, {"a"});
  EXPECT_EQ(text("folded"), "app;a 2 1\n");
  add_weighing(100, {"b"});
  EXPECT_EQ(text("folded"), "app;a 140 500\napp;b 0 100\n");
  EXPECT_THAT(text("summary"), HasSubstr(" 83.3%      500      ~+360   83.3%      500      ~+360  app     a\n"));

  record(profile(), "unequal.db");
  profile().samples.pop_back();
  record(profile());
  EXPECT_EQ(command({"--format", "folded", "--base", "unequal.db"}).out, "app;a 500 500\napp;b 100 0\n");
}

TEST_F(Weights, TimeWithoutSamplesCountsOnlyInShares) {
  add(1, "app", {"main"});
  add_weighing(3'000'000, {"[unsampled]"});
  profile().samples.back().count = 0;
  EXPECT_EQ(text("folded"), "app;[unsampled] 3\napp;main 1\n");
  const nlohmann::json json = nlohmann::json::parse(text("json"));
  EXPECT_EQ(json["samples"], 1);
  EXPECT_EQ(json["unsampled"], 3);
}

TEST_F(Weights, TheCommandShowsOneEventOfARecording) {
  add(2, "app", {"main"});
  add_wait(5, {"main", "sleep"});
  use_event({.name = "page-faults:u", .period = 0});
  add_weighing(3, {"touch"});
  add_weighing(4, {"touch"});
  record(profile());

  const test::Finished usual = command({"--format", "folded"});
  EXPECT_EQ(usual.out, "app;main 2\napp;main;sleep;[off-cpu] 5\n");
  EXPECT_THAT(usual.err, HasSubstr("--event picks another event: page-faults:u (2)."));
  const auto folded = [&](const char* event) { return command({"--format", "folded", "--event", event}); };
  EXPECT_EQ(folded("cpu-clock").out, "app;main 2\n");
  EXPECT_EQ(folded("off-cpu").out, "app;main;sleep;[off-cpu] 5\n");
  EXPECT_EQ(folded("page-faults").out, "app;touch 7\n");
  EXPECT_THAT(folded("cycles"), testing::FieldsAre(2, "", HasSubstr("cpu-clock (2), off-cpu (5), page-faults:u (2)")));

  const nlohmann::json json = nlohmann::json::parse(command({"--format", "json", "--event", "off-cpu"}).out);
  EXPECT_EQ(json["event"], "off-cpu");
  EXPECT_EQ(json["weight"], 5'000'000);
  EXPECT_EQ(json["events"], nlohmann::json::parse(R"([
    {"name": "cpu-clock", "unit": "nanoseconds", "samples": 2, "weight": 2000000},
    {"name": "off-cpu", "unit": "nanoseconds", "samples": 5, "weight": 5000000},
    {"name": "page-faults:u", "unit": "count", "samples": 2, "weight": 7}])"));
}

TEST_F(Weights, TheBaseShowsTheSameEventWhereverItHasIt) {
  add(2, "app", {"main"});
  record(profile());
  test::Example old;
  old.add_unequal_weights();
  old.use_event(profile().run.main_event());
  old.add(7, "app", {"main"});
  record(old.profile(), "old.db");
  EXPECT_EQ(command({"--format", "folded", "--base", "old.db"}).out, "app;main 7 2\n");
}

}  // namespace
}  // namespace unspool::report
