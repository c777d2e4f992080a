#include <gmock/gmock.h>
#include <sys/resource.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "harness/folded.h"
#include "report/reported.h"
#include "report/text/terminal.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

namespace fs = std::filesystem;
using profile::no_id;
using testing::HasSubstr;
using testing::Not;

class Formats : public Reported {
 protected:
  void add_a_bit_of_everything() {
    add(5, "app", {"main", "parse", "parse"});
    add(2, "app", {"main", {"parse", Method::code}, {"read", Method::kernel}});
    add(2, "app", {{"main", Method::frame_pointer}});
    add(1, "worker", {"parse"}, Ending::stack_unreadable);
    profile().run.lost = 10;
    profile().run.notes = {"Something is missing."};
  }

  test::Finished report(const std::vector<std::string>& arguments, const test::Launch& launch = {}) {
    if (!fs::exists(folder / "unspool.db")) record(profile());
    return command(arguments, launch);
  }
};

TEST_F(Formats, SummaryCountsARecursiveFunctionOnce) {
  add_a_bit_of_everything();
  EXPECT_EQ(text("summary"), R"(app --fast
10 samples in 1.50 s at 1000 Hz (cpu-clock): 10.0 ms on a CPU
 90.0%  complete stacks (9)
 10.0%  incomplete: stack cut (1), in app
 20.0%  with frames derived from code (2), in [kernel]
 20.0%  with frames guessed by frame pointer (2)
 50.0%  of samples lost (10)
Note: Something is missing.

  Self     Time   Total     Time  Module    Function
 60.0%  6.00 ms   80.0%  8.00 ms  app       parse
 20.0%  2.00 ms   90.0%  9.00 ms  app       main
 20.0%  2.00 ms   20.0%  2.00 ms  [kernel]  read
)");
}

TEST_F(Formats, AFrameThatWasDerivedAndReadLateCountsAsBoth) {
  add(1, "app", {{"main", Method::code}, "parse"});
  profile().stacks[0].is_late = true;
  add(3, "app", {"main"});
  const std::string summary = report({}).out;
  EXPECT_THAT(summary, HasSubstr(" 25.0%  with frames derived from code (1)"));
  EXPECT_THAT(summary, HasSubstr(" 25.0%  with outer frames read late (1)"));
}

TEST_F(Formats, SummaryNeverRoundsAFaultAway) {
  add(9999, "app", {"main"});
  add(1, "app", {}, Ending::unsupported);
  EXPECT_THAT(text("summary"), HasSubstr(" 99.9%  complete stacks (9,999)\n <0.1%  incomplete: unsupported"));
}

TEST_F(Formats, SummaryFitsATerminalAndHonoursNoColor) {
  add(1, "app", {("f<" + std::string(200, 'T') + ">(int)").c_str()});
  add(1, "app", {std::string(200, 'g').c_str()});
  profile().run.target = std::string(200, 'x');
  profile().run.notes = {std::string(60, 'n') + " " + std::string(60, 'm')};
  EXPECT_THAT(report({}, {.environment = {"TERM=xterm", "NO_COLOR="}, .terminal = true}).err, HasSubstr("\033[32m"));

  const std::string plain = report({}, {.environment = {"TERM=xterm", "NO_COLOR=1"}, .terminal = true}).err;
  EXPECT_THAT(plain, Not(HasSubstr("\033")));
  EXPECT_THAT(plain, HasSubstr("f<...>(...)"));
  for (const std::string& line : test::split(plain, '\n')) EXPECT_LE(line.substr(0, line.find('\r')).size(), 80U);
}

TEST(ShortenName, DropsTheInnermostDetailFirst) {
  const std::string name = "map<pair<int, long>, less<int> >::find(int const&)";
  EXPECT_EQ(shorten_name(name, 50), name);
  EXPECT_EQ(shorten_name(name, 49), "map<pair<...>, less<...> >::find(int const&)");
  EXPECT_EQ(shorten_name(name, 30), "map<...>::find(...)");
  EXPECT_EQ(shorten_name("run()::{lambda(((long)))}", 23), "run()::{lambda((...))}");
  EXPECT_EQ(shorten_name("operator<(left, right)", 16), "operator<(...)");
  EXPECT_EQ(shorten_name("std::operator==<char>(std::string const&)", 26), "std::operator==<...>(...)");
  EXPECT_EQ(shorten_name("operator<< <char>(std::ostream&)", 22), "operator<< <...>(...)");
  EXPECT_EQ(shorten_name("std::detail::tree<int>::find(int)", 26), "...::tree<...>::find(...)");
  EXPECT_EQ(shorten_name("core::ptr::drop_in_place::<Vec<u8>>", 20), "...::drop_in_plac...");
  EXPECT_EQ(shorten_name("libstdc++.so.6.0.30+0xd4a30", 20), "...so.6.0.30+0xd4a30");
  EXPECT_EQ(shorten_name("日本語の名前", 8), "日本...");
}

TEST_F(Formats, NoSamplesIsSaidAndExplained) {
  profile().run.duration_ns = 1'000'000'000;
  EXPECT_THAT(text("summary"), HasSubstr("No samples: the target waited"));
  profile().run.duration_ns = 1'000'000;
  EXPECT_THAT(text("summary"), HasSubstr("No samples: the target ended too soon"));
  EXPECT_EQ(text("folded"), "");
  EXPECT_EQ(nlohmann::json::parse(text("json"))["samples"], 0);
  use_event({.name = "major-faults"});
  EXPECT_THAT(text("summary"), HasSubstr("No samples: the event did not occur"));
  profile().run.lost = 4;
  EXPECT_THAT(text("summary"), HasSubstr("all 4 were lost"));
}

TEST_F(Formats, FoldedMergesByNameAndMarksIncompleteStacks) {
  add_a_bit_of_everything();
  add(1, "app", {"main", "parse", "read"});
  add(1, "", {}, Ending::unsupported);
  add(1, "app", {});
  profile().samples.back().stack = builder.stack({no_id, builder.frame(0, 0xabc)});
  EXPECT_EQ(text("folded"), R"([unnamed];[incomplete: unsupported architecture] 1
app;app+0xabc 1
app;main 2
app;main;parse;parse 5
app;main;parse;read 3
worker;[incomplete: stack cut];parse 1
)");
}

TEST_F(Formats, FoldedEqualsTheSortedLinesOfEachSample) {
  const std::vector<const char*> names = {"a", "a b", "a1", "a<", "é"};
  std::mt19937 random;
  for (int i = 0; i < 300; ++i) {
    std::vector<Call> path;
    for (size_t depth = random() % 5; depth > 0; --depth) path.emplace_back(names[random() % names.size()]);
    add(1, names[random() % 3], path);
    profile::Sample shared = profile().samples[random() % profile().samples.size()];
    shared.thread = profile().samples.back().thread;
    profile().samples.push_back(shared);
  }
  std::map<std::string, int> counts;
  for (const profile::Sample& sample : profile().samples) {
    std::string line;
    for (profile::StackId id = sample.stack; id != no_id; id = profile().stacks[id].callers) {
      line =
          fmt::format(";{}{}", profile().functions[profile().frames[profile().stacks[id].frame].function].name, line);
    }
    ++counts[profile().threads[sample.thread].name + line];
  }
  std::set<std::string> lines;
  for (const auto& [line, count] : counts) lines.insert(fmt::format("{} {}\n", line, count));
  std::string expected;
  for (const std::string& line : lines) expected += line;
  EXPECT_EQ(text("folded"), expected);
}

TEST_F(Formats, JsonHasExactlyItsDocumentedFields) {
  add_a_bit_of_everything();
  EXPECT_EQ(nlohmann::json::parse(text("json")), nlohmann::json::parse(R"({
    "target": "app --fast", "engine": "", "late": 0, "missing_caller": 0,
    "event": "cpu-clock", "unit": "nanoseconds", "weight": 10000000,
    "events": [{"name": "cpu-clock", "unit": "nanoseconds", "samples": 10, "weight": 10000000}],
    "functions": [{"name": "parse", "module": "/bin/app", "self": 6000000, "total": 8000000},
                  {"name": "main", "module": "/bin/app", "self": 2000000, "total": 9000000},
                  {"name": "read", "module": "[kernel]", "self": 2000000, "total": 2000000}],
    "duration_ns": 1500000000, "frequency_hz": 1000, "samples": 10, "complete": 9,
    "incomplete": {"stack cut": 1}, "derived": 2, "guessed": 2, "lost": 10, "notes": ["Something is missing."],
    "blame": {"incomplete": {"stack cut": {"/bin/app": 1}}, "derived": {"[kernel]": 2}, "guessed": {},
              "missing_caller": {}}})"));
}

TEST_F(Formats, HostileNamesStayText) {
  add(1, hostile_name, {hostile_name});
  profile().run.target = profile().run.events[0].name = profile().modules[0].path = hostile_name;
  profile().run.notes = {hostile_name};
  for (const char* format : {"folded", "json", "html"}) {
    EXPECT_EQ(text(format).find_first_of("\033\xff"), std::string::npos);
  }
  EXPECT_THAT(text("summary"), HasSubstr(hostile_name_as_text));
  EXPECT_EQ(text("folded"), fmt::format("a:{0};a:{0} 1\n", hostile_name_as_text + 2));
  EXPECT_EQ(nlohmann::json::parse(text("json"))["target"], hostile_name_as_text);
  EXPECT_THAT(text("html"), Not(HasSubstr("<img")));
}

TEST_F(Formats, DepthIsNoLimit) {
  add(1, "app", std::vector<Call>(200'000, "f"));
  EXPECT_EQ(text("folded").size(), 3 + 2 * 200'000 + 3U);
  EXPECT_THAT(text("summary"), HasSubstr("100.0%  1.00 ms  100.0%  1.00 ms  app     f\n"));
  EXPECT_THAT(text("tree"), HasSubstr("100.0%  1.00 ms  100.0%  1.00 ms  f (200,000 deep)\n"));
}

TEST_F(Formats, EveryFormatTakesADeepStack) {
  std::vector<std::vector<Line>> frames;
  frames.reserve(100'000);
  for (uint32_t i = 0; i < 100'000; ++i) frames.push_back({{i % 2 == 0 ? "ping" : "pong", 11}});
  add_with_lines(1, frames);
  for (const std::string& format : format_names()) {
    const Options options = {.function = format == "callers" ? "ping" : ""};
    write_report({&profile(), 1}, format, options, folder / "out");
    EXPECT_GT(fs::file_size(folder / "out"), 0) << format;
  }
}

TEST_F(Formats, AnOldPageSurvivesACheckAndAFailedSave) {
  const std::string path = folder.write("page.html", "old");
  check_writable(path);
  EXPECT_THROW(check_writable(folder / "missing/page.html"), Failure);
  EXPECT_THROW(check_writable(folder.path()), Failure);

  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {8192, usual.rlim_max};
  (void)std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(write_report({&profile(), 1}, "html", {}, path), Failure);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(test::contents_of(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);

  fs::create_symlink(path, folder / "link.html");
  write_report({&profile(), 1}, "html", {}, folder / "link.html");
  EXPECT_THAT(test::contents_of(path), testing::EndsWith("</html>\n"));
}

TEST_F(Formats, TheCommandWritesWhereItIsTold) {
  add(3, "app", {"main"});
  EXPECT_THAT(report({}).out, HasSubstr("3 samples"));
  EXPECT_EQ(report({"--format", "folded", "-o", "-", "unspool.db"}).out, "app;main 3\n");
  EXPECT_EQ(report({"--format", "folded", "-o", "stacks"}).out, "");
  EXPECT_EQ(test::contents_of(folder / "stacks"), "app;main 3\n");
  EXPECT_EQ(report({"--format", "pdf"}).status, 2);
  EXPECT_THAT(report({"missing.db"}).err, HasSubstr("no such file"));
}

TEST_F(Formats, TheCommandGivesEachNoteOnceInEveryFormat) {
  add_with_lines(3, {{{"main", 11}}});
  profile().run.notes = {"Cut off."};
  const auto once = [](const std::string& note) {
    return testing::ResultOf(
        [=](const std::string& text) {
          return text.find(note) == text.rfind(note) && text.find(note) != std::string::npos;
        },
        true);
  };
  for (const std::string& format : format_names()) {
    const test::Finished printed = report({"--format", format, "--no-native"});
    const std::string seen = shows_notes(format) ? printed.out + printed.err : printed.err;
    EXPECT_THAT(seen, testing::AllOf(once("Cut off."), once("--no-native hides nothing"))) << format;
    EXPECT_THAT(report({"--format", format, "-o", "saved"}).err, once("Cut off.")) << format;
  }
  EXPECT_THAT(report({"--format", "folded", "--base", "unspool.db"}).err, once("Base: Cut off."));
  EXPECT_THAT(report({"--match", "nothing"}).err, once("Cut off."));
}

TEST_F(Formats, TheCommandNeverOverwritesItsRecording) {
  fs::create_symlink("unspool.db", folder / "alias");
  for (const char* output : {"unspool.db", "./unspool.db", "alias"}) {
    const test::Finished finished = report({"-o", output});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr("the recording being read"));
  }
  EXPECT_EQ(report({}).status, 0);
}

}  // namespace
}  // namespace unspool::report
