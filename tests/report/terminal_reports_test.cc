#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "profile/query/baseline.h"
#include "profile/query/filter.h"
#include "profile/query/pattern.h"
#include "report/example.h"
#include "report/report.h"
#include "store/recording/recording_writer.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class Reports : public testing::Test, protected Example {
 protected:
  std::string text(std::string_view format, const Options& options = {}) {
    write_report(profile(), format, options, folder / "out");
    return test::contents_of(folder / "out");
  }

  // The folded stacks that a filter leaves, or its complaint.
  std::string filtered(const Filter& filter) {
    profile::Profile copy = profile();
    try {
      check_filter(filter);
      apply_filter(copy, filter, "x.db");
    } catch (const Failure& failure) {
      return failure.what();
    }
    write_report(copy, "folded", {}, folder / "out");
    return test::contents_of(folder / "out");
  }

  void save(profile::Profile& saved, const std::string& name) {
    store::RecordingWriter writer(folder / name);
    writer.publish();
    writer.commit(saved);
    writer.close();
  }

  test::Finished command(std::vector<std::string> arguments, test::Launch launch = {}) {
    arguments.insert(arguments.begin(), {test::tool_path(), "report"});
    launch.folder = folder.path();
    return test::run(arguments, launch);
  }

  test::TempFolder folder;
};

TEST_F(Reports, TreeIndentsOnlyAtForksAndFoldsRecursionAndTrifles) {
  add(100, "app", {"main", "parse"});
  add(20, "app", {"main", "parse", "parse"});
  add(78, "app", {"main", {"run", Method::frame_pointer}, "step"});
  add(1, "app", {"main", "a"});
  add(1, "app", {"main", "b"});
  EXPECT_THAT(text("tree"), EndsWith(R"(
100.0%       -  app
100.0%       -  main
 60.0%   60.0%  |- parse (2 deep)
 39.0%       -  |- run (guessed)
 39.0%   39.0%  |  step
  1.0%       -  `- (2 more)
)"));
}

TEST_F(Reports, DeepTreesFitATerminal) {
  std::vector<Call> path;
  for (int depth = 0; depth < 60; ++depth) {
    path.emplace_back(std::string(100, 'f').c_str());
    add(1, "app", path);
    path.back() = "on";
  }
  save(profile(), "unspool.db");
  const std::string tree = command({"--format", "tree"}, {.environment = {"NO_COLOR=1"}, .terminal = true}).err;
  EXPECT_THAT(tree, HasSubstr("56> "));
  for (const std::string& line : test::split(tree, '\n')) EXPECT_LE(line.substr(0, line.find('\r')).size(), 80U);
}

TEST_F(Reports, CallersCountARecursiveFunctionOnceAtItsOutermostCall) {
  add(5, "app", {"main", "load", "parse", "list", "parse"});
  add(2, "app", {"main", "load", "parse", "read"});
  add(3, "app", {"main", "parse"});
  EXPECT_THAT(text("callers", {.function = "^pars"}), EndsWith(R"(
100.0%   80.0%  parse
 70.0%   50.0%  |- load
 70.0%   50.0%  |  main
 70.0%   50.0%  |  app
 30.0%   30.0%  `- main
 30.0%   30.0%     app
)"));
  EXPECT_THAT(text("callers"), HasSubstr("\n 20.0%   20.0%  read\n 20.0%   20.0%  parse\n"));
  EXPECT_THROW(text("callers", {.function = "absent"}), Failure);
}

TEST_F(Reports, LinesAddUpOverInlinedCopies) {
  add_with_lines(3, {{{"main", 11}, {"hash", 12}}});
  add_with_lines(2, {{{"main", 14}}, {{"find", 20}, {"hash", 12}}});
  add_with_lines(4, {{{"main", 14}}});
  add(1, "app", {"bare"});
  const std::string table = R"(
 50.0%   50.0%  hash.c:12  hash
 40.0%   60.0%  main.c:14  main
)";
  EXPECT_THAT(text("lines"), HasSubstr(table + " 10.0%   10.0%  (app)      bare\n"));
  EXPECT_THAT(text("summary"), EndsWith(table));
  EXPECT_THAT(text("lines", {.function = "find"}), EndsWith("-   20.0%  find.c:20  find\n"));
  EXPECT_THAT(text("summary", {.sort = "total", .top = 1}), HasSubstr("Function\n 40.0%   90.0%  app     main\n\n"));
  drop_inlined_calls(profile());
  EXPECT_EQ(text("folded"), "app;bare 1\napp;main 7\napp;main;find 2\n");
  EXPECT_THAT(text("lines"), HasSubstr(" 30.0%   30.0%  main.c:11  main\n"));
}

TEST_F(Reports, AThreadListingHasInlinedCallsAndLines) {
  add_with_lines(1, {{{"main", 14}}, {{"find", 20}, {"hash", 12}}});
  std::FILE* out = std::fopen((folder / "out").c_str(), "w");
  print_thread_listing(profile(), out);
  ASSERT_EQ(std::fclose(out), 0);
  EXPECT_EQ(test::contents_of(folder / "out"), R"(Thread 1 (app)
  #0   hash  (inlined)  /src/hash.c:12
  #1   find  (app+0x1)  /src/find.c:20
  #2   main  (app+0x0)  /src/main.c:14
)");
}

TEST_F(Reports, ABaseIsFilteredAndComparedByShares) {
  add(3, "app", {"main", "kept"});
  add(1, "app", {"main", "new"});
  add(9, "noise", {"main"});
  Example old;
  old.add(8, "app", {"main", "gone"});
  old.add(12, "app", {"main", "kept"});
  old.add(9, "noise", {"main"});
  save(profile(), "unspool.db");
  save(old.profile(), "old.db");
  const auto compared = [&](const char* format) {
    return command({"--base", "old.db", "--thread", "^app", "--from", "0", "--format", format});
  };
  EXPECT_EQ(compared("folded").out, "app;main;gone 8 0\napp;main;kept 12 3\napp;main;new 0 1\n");
  EXPECT_THAT(compared("summary").out, EndsWith(R"(
     -   -40.0       -   -40.0  app     gone
 25.0%   +25.0   25.0%   +25.0  app     new
 75.0%   +15.0   75.0%   +15.0  app     kept
)"));
  EXPECT_THAT(compared("summary").out, HasSubstr("20 of 29 samples (69.0%) are left"));
  for (const char* format : {"tree", "callers", "lines"}) EXPECT_THAT(compared(format).out, HasSubstr("-40.0"));
  EXPECT_EQ(nlohmann::json::parse(compared("json").out)["base"]["samples"], 20);
  EXPECT_THAT(compared("speedscope").err, HasSubstr("does not take --base"));
  EXPECT_THAT(command({"--base", "old.db", "-o", "old.db"}).err, HasSubstr("the recording being read"));
}

TEST_F(Reports, FiltersKeepWhatTheyNameOrSayWhyNothingIsLeft) {
  add(1, "worker", {"loop"});
  add(2, "io", {"loop", "read"});
  add_with_lines(4, {{{"main", 11}, {"hash", 12}}}, 1000);
  EXPECT_EQ(filtered({.thread = "2"}), "io;loop;read 2\n");
  EXPECT_EQ(filtered({.pid = 1, .thread = "^wor"}), "worker;loop 1\n");
  EXPECT_EQ(filtered({.from_ns = 1000}), "app;main;hash 4\n");
  EXPECT_EQ(filtered({.to_ns = 1000, .exclude = "read"}), "worker;loop 1\n");
  EXPECT_EQ(filtered({.match = "^hash$|^read$"}), "app;main;hash 4\nio;loop;read 2\n");
  EXPECT_EQ(filtered({.pid = 7}), "--pid 7 leaves none of the samples of 'x.db': their processes are 1 (worker)");
  EXPECT_THAT(filtered({.thread = "io", .match = "hash"}), HasSubstr("that pass --thread 'io': no stack has"));
  EXPECT_THAT(filtered({.off_cpu = true}), HasSubstr("record --off-cpu"));
  EXPECT_THAT(filtered({.from_ns = 5, .to_ns = 5}), HasSubstr("later than"));
}

TEST_F(Reports, TheSummaryNamesWhoWaitsAndNotTheSystem) {
  const profile::FrameId wait =
      builder.frame(builder.module({profile::ModuleKind::anonymous, profile::off_cpu_path}), 0);
  add(3, "app", {"main", "save", "std::mutex::lock()", "__lll_lock_wait", {"schedule", Method::kernel}});
  add(1, "app", {"main", "load", {"schedule", Method::kernel}});
  for (profile::Sample& sample : profile().samples) sample.stack = builder.stack(sample.stack, wait, Method::context);
  add(6, "app", {"main", "save"});
  EXPECT_THAT(text("summary"), EndsWith(R"(Waiting in  Function
 30.0%   30.0%  app         save
 10.0%   10.0%  app         load
)"));
}

TEST_F(Reports, ATimeRangeTakesItsPartOfAWait) {
  profile().run.frequency_hz = 1000;
  add(1, "app", {"main"});
  const profile::ModuleId waiting = builder.module({profile::ModuleKind::anonymous, profile::off_cpu_path});
  profile().samples.push_back(
      {0, 0, builder.stack(0, builder.frame(waiting, 0), Method::context), Ending::complete, 900});
  EXPECT_THAT(filtered({.from_ns = 200'000'000, .to_ns = 450'000'000}), EndsWith(" 250\n"));
  EXPECT_THAT(filtered({.from_ns = 800'000'000, .off_cpu = true}), EndsWith(" 100\n"));
  EXPECT_EQ(filtered({.on_cpu = true}), "app;main 1\n");
}

TEST_F(Reports, AFilteredTraceHasTheFiguresOfTheCallsThatAreLeft) {
  add_calls({"main", "slow", "work"}, {9000, 8000});
  add_calls({"main", "quick", "work"}, {100, 300, 200});
  apply_filter(profile(), {.match = "quick"}, "x.db");
  const nlohmann::json trace = nlohmann::json::parse(text("json"))["trace"];
  EXPECT_EQ(trace["functions"][0]["calls"], 3);
  EXPECT_EQ(trace["functions"][0]["total_ns"], 600);
  EXPECT_EQ(trace["functions"][0]["p50_ns"], 200);
  EXPECT_EQ(trace["slowest"][0]["duration_ns"], 300);
  EXPECT_EQ(trace["slowest"][0]["tid"], 4);
}

TEST(Pattern, RefusesWhatWouldExplodeAndTakesLongNamesInOnePass) {
  const std::vector<std::string> bad = {
      "(", "a)", "[a", "a\\", "\\d+", "(.*)*\\1b", "a+++++++++", "((a{99}){99}){99}", std::string(100'000, '(')};
  for (const std::string& expression : bad) EXPECT_THROW(Pattern("--match", expression), Failure) << expression;
  EXPECT_FALSE(Pattern("--match", "(a|aa)*a.*b").occurs_in(std::string(1'000'000, 'a')));
  EXPECT_TRUE(Pattern("--match", "^f[])[:digit:](]+\\)$").occurs_in("f(1])"));
  EXPECT_FALSE(Pattern("--match", "^b").occurs_in("ab"));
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
  profile::set_baseline(profile(), profile());
  for (const char* format : {"summary", "tree", "callers", "lines", "folded", "json"}) {
    EXPECT_EQ(text(format).find_first_of("\033\xff"), std::string::npos) << format;
    EXPECT_THAT(text(format), Not(HasSubstr("\n<"))) << format;
    EXPECT_THAT(text(format), HasSubstr("x1b[31m")) << format;
  }
  EXPECT_EQ(filtered({.thread = "\033"}).find_first_of("\033\xff\n"), std::string::npos);
}

}  // namespace
}  // namespace unspool::report
