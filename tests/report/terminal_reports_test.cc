#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/folded.h"
#include "profile/query/folding.h"
#include "report/reported.h"
#include "report/thread_listing.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class Reports : public Reported {};

TEST_F(Reports, TreeIndentsOnlyAtForksAndFoldsRecursionAndTrifles) {
  add(100, "app", {"main", "parse"});
  add(20, "app", {"main", "parse", "parse"});
  add(78, "app", {"main", {"run", Method::frame_pointer}, "step"});
  add(1, "app", {"main", "a"});
  add(1, "app", {"main", "b"});
  EXPECT_THAT(text("tree"), EndsWith(R"(
100.0%   200 ms       -           app
100.0%   200 ms       -           main
 60.0%   120 ms   60.0%   120 ms  |- parse (2 deep)
 39.0%  78.0 ms       -           |- run (guessed)
 39.0%  78.0 ms   39.0%  78.0 ms  |  step
  1.0%  2.00 ms       -           `- (2 more)
)"));
}

TEST_F(Reports, DeepTreesFitATerminal) {
  std::vector<Call> path;
  for (int depth = 0; depth < 60; ++depth) {
    path.emplace_back(std::string(100, 'f').c_str());
    add(1, "app", path);
    path.back() = "on";
  }
  record(profile());
  const std::string tree = command({"--format", "tree"}, {.environment = {"NO_COLOR=1"}, .terminal = true}).err;
  EXPECT_THAT(tree, testing::ContainsRegex(" 5[0-9]> "));
  for (const std::string& line : test::split(tree, '\n')) EXPECT_LE(line.substr(0, line.find('\r')).size(), 80U);
}

TEST_F(Reports, CallersCountARecursiveFunctionOnceAtItsOutermostCall) {
  add(5, "app", {"main", "load", "parse", "list", "parse"});
  add(2, "app", {"main", "load", "parse", "read"});
  add(3, "app", {"main", "parse"});
  EXPECT_THAT(text("callers", {.function = "^pars"}), EndsWith(R"(
100.0%  10.0 ms   80.0%  8.00 ms  parse
 70.0%  7.00 ms   50.0%  5.00 ms  |- load
 70.0%  7.00 ms   50.0%  5.00 ms  |  main
 70.0%  7.00 ms   50.0%  5.00 ms  |  app
 30.0%  3.00 ms   30.0%  3.00 ms  `- main
 30.0%  3.00 ms   30.0%  3.00 ms     app
)"));
  EXPECT_THAT(text("callers"), HasSubstr("20.0%  2.00 ms  read\n 20.0%  2.00 ms   20.0%  2.00 ms  parse\n"));
  EXPECT_THAT(text("tree", {.function = "^pars"}), EndsWith(R"(
100.0%  10.0 ms   30.0%  3.00 ms  parse
 50.0%  5.00 ms       -           |- list
 50.0%  5.00 ms   50.0%  5.00 ms  |  parse
 20.0%  2.00 ms   20.0%  2.00 ms  `- read
)"));
  EXPECT_THROW(text("callers", {.function = "absent"}), Failure);
}

TEST_F(Reports, LinesAddUpOverInlinedCopies) {
  add_with_lines(3, {{{"main", 11}, {"hash", 12}}});
  add_with_lines(2, {{{"main", 14}}, {{"find", 20}, {"hash", 12}}});
  add_with_lines(4, {{{"main", 14}}});
  add(1, "app", {"bare"});
  const std::string table = R"(
 50.0%  5.00 ms   50.0%  5.00 ms  hash.c:12  hash
 40.0%  4.00 ms   60.0%  6.00 ms  main.c:14  main
)";
  EXPECT_THAT(text("lines"), HasSubstr(table + " 10.0%  1.00 ms   10.0%  1.00 ms  (app)      bare\n"));
  EXPECT_THAT(text("summary"), EndsWith(table));
  EXPECT_THAT(text("lines", {.function = "find"}), EndsWith("-            20.0%  2.00 ms  find.c:20  find\n"));
  EXPECT_THAT(text("summary", {.sort = "total", .top = 1}),
              HasSubstr("Function\n 40.0%  4.00 ms   90.0%  9.00 ms  app     main\n\n"));
  drop_inlined_calls(profile());
  EXPECT_EQ(text("folded"), "app;bare 1\napp;main 7\napp;main;find 2\n");
  EXPECT_THAT(text("lines"), HasSubstr(" 30.0%  3.00 ms   30.0%  3.00 ms  main.c:11  main\n"));
}

TEST_F(Reports, AThreadListingHasInlinedCallsAndLines) {
  add_with_lines(1, {{{"main", 14}}, {{"find", 20}, {"hash", 12}}});
  std::FILE* out = std::fopen((folder / "out").c_str(), "w");
  print_thread_listing({profile(), {{"sleeping", "read"}}}, true, out);
  ASSERT_EQ(std::fclose(out), 0);
  EXPECT_EQ(test::contents_of(folder / "out"), R"(Thread 1 (app)  (sleeping in read)
  #0   hash  (inlined)  /src/hash.c:12
  #1   find  (app+0x1)  /src/find.c:20
  #2   main  (app+0x0)  /src/main.c:14
)");
}

TEST_F(Reports, ABaseIsFilteredAndComparedByShares) {
  add(3, "app", {"main", "kept"});
  add(1, "app", {"main", "new"});
  add(9, "noise", {"main"});
  test::Example old;
  old.add(8, "app", {"main", "gone"});
  old.add(12, "app", {"main", "kept"});
  old.add(9, "noise", {"main"});
  record(profile());
  record(old.profile(), "old.db");
  const auto compared = [&](const char* format) {
    return command({"--base", "old.db", "--thread", "^app", "--from", "0", "--compare", "shares", "--format", format});
  };
  EXPECT_EQ(compared("folded").out, "app;main;gone 8 0\napp;main;kept 12 3\napp;main;new 0 1\n");
  EXPECT_THAT(compared("summary").out, EndsWith(R"(
     -              ~-40.0       -              ~-40.0  app     gone
 25.0%  1.00 ms     ~+25.0   25.0%  1.00 ms     ~+25.0  app     new
 75.0%  3.00 ms     ~+15.0   75.0%  3.00 ms     ~+15.0  app     kept
)"));
  EXPECT_THAT(compared("summary").out, HasSubstr("20 of 29 samples (69.0%) are left"));
  for (const char* format : {"tree", "callers", "lines"}) EXPECT_THAT(compared(format).out, HasSubstr("-40.0"));
  EXPECT_EQ(nlohmann::json::parse(compared("json").out)["base"]["samples"], 20);
  EXPECT_THAT(compared("speedscope").err, HasSubstr("does not take --base"));
  EXPECT_THAT(command({"--base", "old.db", "-o", "old.db"}).err, HasSubstr("the recording being read"));
}

TEST_F(Reports, TheSummaryNamesWhoWaitsAndNotTheSystem) {
  add_wait(3, {"main", "save", "std::mutex::lock()", "__lll_lock_wait", {"schedule", Method::kernel}});
  add_wait(1, {"main", "load", {"__x64_sys_read", Method::kernel}, {"schedule", Method::kernel}});
  add(6, "app", {"main", "save"});
  EXPECT_THAT(text("summary"), EndsWith(R"(Waiting in  Function
 75.0%  3.00 ms  -           save
 25.0%  1.00 ms  read        load
)"));
  EXPECT_THAT(text("summary"), HasSubstr("100.0%  6.00 ms  100.0%  6.00 ms  app     save\n"));
}

TEST_F(Reports, ALockIsOfOneProcessAndKeepsItsHolderUnderAFilter) {
  profile().run.events.push_back(Event::waker(1000));
  const auto waker = static_cast<EventId>(profile().run.events.size() - 1);
  const auto contend = [&](uint32_t pid, uint64_t waited_ms, const char* waiter, uint64_t woken_ms,
                           const char* holder) {
    for (const bool is_waker : {false, true}) {
      add_wait(is_waker ? woken_ms : waited_ms, {"main", is_waker ? holder : waiter, "__lll_lock_wait"});
      Sample sample = profile().samples.back();
      profile().samples.pop_back();
      sample.thread = builder.thread({pid, pid, "app"});
      if (is_waker) sample.event = waker;
      builder.add_sample(sample, std::array{builder.label(futex_label.name, "0x10")});
    }
  };
  contend(1, 100, "get", 100, "put");
  contend(2, 80, "stuck", 20, "brief");
  record(profile());
  EXPECT_THAT(command({"--match", "get|stuck"}).out, HasSubstr(R"(Contended locks
 100 ms of waiting for 0x10
         waiter  100.0%  get
         holder  100.0%  put
80.0 ms of waiting for 0x10
         waiter  100.0%  stuck
         holder   75.0%  [no wake-up seen]
         holder   25.0%  brief
)"));
}

TEST_F(Reports, EveryFormatComparesATraceWithALongerOne) {
  add_calls({"main", "work"}, {100, 200, 300});
  make_base();
  add_calls({"main", "work"}, {400});
  for (const char* format : {"summary", "tree", "callers", "lines", "json", "html", "svg", "pprof"})
    EXPECT_NE(text(format), "") << format;
  EXPECT_EQ(text("folded"), "app;main;work 3 1\n");
  EXPECT_THAT(text("summary"), HasSubstr("Function in the base"));
}

TEST_F(Reports, BlameFallsOnTheCalleeOfADoubtfulFrame) {
  add(3, "app", {{"main", Method::frame_pointer}, {"bare", Method::frame_pointer}, {"read", Method::kernel}});
  add(1, "app", {{"main", Method::frame_pointer}, {"read", Method::kernel}});
  add(2, "app", {{"read", Method::kernel}, "inner"}, Ending::no_unwind_info);
  EXPECT_THAT(text("summary"), HasSubstr("guessed by frame pointer (4), in [kernel] (4), app (3)\n"));
  EXPECT_THAT(text("summary"), HasSubstr("no unwind info (2), in [kernel]\n"));
}

TEST_F(Reports, HostileNamesStayText) {
  add_with_lines(1, {{{hostile_name, 11}, {hostile_name, 12}}});
  add(1, hostile_name, {{hostile_name, Method::code}, "f"}, Ending::bad_table);
  profile().modules[0].path = profile().files[0] = std::string(hostile_name) + hostile_name;
  profile().run.target = hostile_name;
  const std::vector<profile::Sample> samples = profile().samples;
  make_base();
  profile().samples = samples;
  for (const char* format : {"summary", "tree", "callers", "lines", "folded", "json"}) {
    EXPECT_EQ(text(format).find_first_of("\033\xff"), std::string::npos) << format;
    EXPECT_THAT(text(format), Not(HasSubstr("\n<"))) << format;
    EXPECT_THAT(text(format), HasSubstr("x1b[31m")) << format;
  }
}

}  // namespace
}  // namespace unspool::report
