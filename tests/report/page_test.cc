#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "profile/example.h"
#include "report/page/page_timeline.h"
#include "report/report.h"

namespace unspool::report {
namespace {

using test::hostile_name;
using test::hostile_name_as_text;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// A profile, and what a user does with its page. Chromium is slow to start, so one takes many tours.
class Tour : protected test::Example {
 public:
  void save(const test::TempFolder& folder, const std::string& name) {
    write_report(std::array{shown()}, "html", {}, folder / name);
    std::string script = test::contents_of(test::source_path("tests/report/page_driver.js")) + "var seen = [];\n";
    for (const auto& [expression, expected] : steps_) {
      script += fmt::format("try {{ seen.push({}); }} catch (error) {{ seen.push(error); }}\n", expression);
    }
    folder.write(name, test::contents_of(folder / name) + "<script>" + script + "</script>");
  }

  void check(const std::vector<std::string>& seen) const {
    ASSERT_EQ(seen.size(), steps_.size() + 1);
    for (size_t i = 0; i < steps_.size(); ++i) EXPECT_THAT(decode(seen[i]), steps_[i].second) << steps_[i].first;
  }

 protected:
  // A JavaScript expression over page_driver.js, and what it must give.
  void step(const std::string& expression, const testing::Matcher<std::string>& expected) {
    steps_.emplace_back(expression, expected);
  }

 private:
  static std::string decode(const std::string& encoded) {
    std::string text;
    for (size_t i = 0; i < encoded.size(); i += encoded[i] == '%' ? 3 : 1) {
      text += encoded[i] == '%' ? static_cast<char>(std::stoi(encoded.substr(i + 1, 2), nullptr, 16)) : encoded[i];
    }
    return text;
  }

  std::vector<std::pair<std::string, testing::Matcher<std::string>>> steps_;
};

// Opens each page in a frame of its own, at twice the usual pixel density.
template <class... Tours>
void take() {
  std::array<Tour, sizeof...(Tours)> tours = {Tours()...};
  const test::TempFolder folder;
  std::string frames = R"(<script>onload = () => document.documentElement.textContent = "<" +
      Array.from(frames, ({seen}) => `${seen.map(encodeURIComponent).join(",")},end;`).join("");</script>)";
  for (size_t i = 0; i < tours.size(); ++i) {
    tours[i].save(folder, fmt::format("{}.html", i));
    frames += fmt::format("<iframe src={}.html width=1200 height=800></iframe>", i);
  }

  std::vector<std::string> command = test::split(
      "chromium --headless --disable-gpu --disable-background-networking --disable-component-update --disable-sync "
      "--no-first-run --disable-quic --allow-file-access-from-files --force-device-scale-factor=2 --dump-dom",
      ' ');
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  command.insert(command.end(),
                 {"--user-data-dir=" + folder / "browser", "file://" + folder.write("all.html", frames)});
  const std::string document = test::output_of(command, {.environment = {"HOME=" + folder.path()}});

  const std::vector<std::string> seen = test::split(document.substr(document.find("&lt;") + 4), ';');
  ASSERT_EQ(seen.size(), tours.size() + 1) << document.substr(0, 1000);
  for (size_t i = 0; i < tours.size(); ++i) tours[i].check(test::split(seen[i], ','));
}

struct GraphAndTable : Tour {
  GraphAndTable() {
    add(1, "app", {hostile_name}, Ending::stack_unreadable);
    add(2, "app", {"main", {"emit", Method::frame_pointer}, {"write", Method::kernel}});
    add(4, "app", {"main", "parse", "parse"});
    add(3, "app", {"main", "parse"});
    profile().run.target = hostile_name;

    step("user.read('target')", hostile_name_as_text);
    step("user.read('figures')", "complete stacks | 90.0% | derived | 0.0% | guessed | 20.0% | lost | 0");
    step("user.find('figures').children[0].title", HasSubstr("stack cut: 1 sample\n  /bin/app: 1 sample"));
    step("user.find('graph').width / user.find('graph').clientWidth", "2");
    step("user.hover(0.5, 3)", "parse | /bin/app | Total 70.0% (7 samples) · Self 30.0% (3 samples)");
    step("user.hover(0.9, 4)", "");
    step("user.hover(0.05, 2)", StartsWith("[incomplete: stack cut]"));
    step("user.hover(0.05, 3)", StartsWith(hostile_name_as_text));
    step("document.images.length", "0");
    step("user.hover(0.2, 3)", HasSubstr("Guessed by frame pointer in 2 samples"));
    step("[user.colours(0.2, 3).length > 1, user.colours(0.5, 3).length > 1]", "true,false");

    step("user.search('PARS')", "Matched 70.0% (7 samples)");
    step("[user.colours(0.5, 3), user.colours(0.5, 2)].map((seen) => seen.includes('ffd93f8b'))", "true,false");
    step("user.search('/^(emit|parse)$/')", "Matched 90.0% (9 samples)");
    step("user.search('/(/')", HasSubstr("Invalid regular expression"));
    step("user.search('absent')", "No match");

    step("user.point('click', 0.2, 3)", "undefined");
    step("user.read('zoomed')", "Showing 20.0% (2 samples)");
    step("user.hover(0.9, 4)", StartsWith("write | [kernel]"));
    step("user.hover(0.02, 2)", StartsWith("main"));
    step("user.search('write')", "Matched 20.0% (2 samples), 100.0% of this view");
    step("user.press('Escape', 'matched')", "");
    step("user.press('Escape') || user.hover(0.9, 3)", StartsWith("parse"));

    // The inverse: recursion, a guess and a missing caller keep their shares.
    step("user.press('i') || user.hover(0.3, 1)", "parse | /bin/app | Total 70.0% (7 samples)");
    step("user.hover(0.3, 2)", "parse | /bin/app | Total 40.0% (4 samples)");
    step("user.hover(0.6, 2)", "main | /bin/app | Total 30.0% (3 samples)");
    step("user.hover(0.8, 2)", AllOf(StartsWith("emit"), HasSubstr("Guessed by frame pointer in 2 samples")));
    step("user.hover(0.95, 1)", AllOf(StartsWith(hostile_name_as_text), HasSubstr("outer callers")));

    step("user.press('i', 'rows')", StartsWith("70.0% | 70.0% | parse | app | 20.0% | 20.0% | write | [kernel]"));
    step("user.click('[value=total]', 'rows')", StartsWith("0.0% | 90.0% | main | app | 70.0% | 70.0% | parse"));
    step("user.press('s') || user.listed()", hostile_name_as_text + std::string(" emit main parse write"));
    step("user.press('r') || user.listed()", StartsWith("write parse main emit"));
    step("user.click('#rows > :nth-child(2)', 'matched')", "Matched 70.0% (7 samples)");
    step("user.press('3 ArrowDown', 'matched')", "Matched 90.0% (9 samples)");
    step("user.press('ArrowUp Enter', 'focused')", "Callees of parse");
    step("user.hover(0.9, 0)", "parse | /bin/app | Total 70.0% (7 samples) · Self 30.0% (3 samples)");
    step("user.press('i') || user.hover(0.9, 1)", "main | /bin/app | Total 70.0% (7 samples)");
    step("user.press('i Escape', 'focused')", "");
    step("user.search('AI') && user.listed()", "main");

    step("user.press('Escape 2 ArrowDown ArrowDown ArrowDown')", StartsWith("parse"));
    step("user.press('ArrowLeft Enter', 'zoomed')", "Showing 20.0% (2 samples)");
    step("user.press('Backspace', 'zoomed')", "Showing 90.0% (9 samples)");
    step("user.press('?', 'keys')", HasSubstr("Zoom in, zoom out"));
    step("user.press('Escape', 'keys') + user.press('t', 'table') + user.press('l', 'timeline')", "");
    step("[0, 1].map(() => user.press('m') || getComputedStyle(document.body).colorScheme)", "dark,light");
  }
};

struct TimesThreadsAndWaits : Tour {
  TimesThreadsAndWaits() {
    profile().run.duration_ns = 1'000'000'000;
    add_with_lines(300, {{{"main", 11}, {"early", 12}}}, 100'000'000);
    add_with_lines(100, {{{"main", 12}}, {{"late", 12}}}, 700'000'000);
    profile().files.back() = hostile_name;
    add_wait(400, {"sleep"});
    profile().samples.back().thread = builder.thread({1, 2, hostile_name});
    profile().samples.back().time_ns = 400'000'000;

    const std::string hostile = hostile_name_as_text;
    step("user.read('threads')", "app | 1 | 100.0% | " + hostile + " | 2 | 0.0%");
    step("user.hover(0.6, 3)",
         "early | /bin/app | /src/early.c:10 | Total 37.5% (300 samples) · Self 37.5% (300 samples) | Inlined");
    step("user.hover(0.95, 3)", AllOf(HasSubstr(hostile + ":10"), Not(HasSubstr("Inlined"))));
    step("user.read('rows')", HasSubstr("early | app · early.c:10"));
    step("user.hover(0.5, 0)", HasSubstr("Off the CPU in 400 samples"));
    step("user.press('c') || user.listed()", "early late main");
    step("user.press('c') || user.listed()", "[off-cpu] sleep");

    // Half of the wait lies in this range.
    step("user.press('c') || user.drag(0.65, 0.95)", "0.6 s to 1 s: 300 samples");
    step("user.listed()", "[off-cpu] late sleep main");
    step("user.click('#threads button', 'selected')", "0.6 s to 1 s, 1 thread: 100 samples");
    step("user.hover(0.1, 3)", AllOf(StartsWith("late"), HasSubstr("Total 100.0% (100 samples)")));
    step("user.search('early')", "No match");
    step("user.search('') || user.drag(0.75, 0.35)", "0.2 s to 0.6 s, 1 thread: 0 samples");
    step("user.read('nothing')", StartsWith("No samples in this selection"));
    step("user.drag(0.1, 0.1)", "1 thread: 400 samples");
    step("user.press('Escape', 'selected')", "");
    step("user.press('1 ArrowRight Shift+ArrowRight ArrowRight', 'selected')", "0.1 s to 0.3 s: 300 samples");
    step("user.press('Escape ArrowDown Space ArrowDown Space', 'selected')", "2 threads: 800 samples");
    step("document.images.length", "0");
  }
};

struct Difference : Tour {
  Difference() {
    add(100, "app", {"grown"});
    add(200, "app", {"same"});
    add(100, "app", {"vanished"});
    profile().run.target = hostile_name;
    make_base();
    add(400, "app", {"grown"});
    add(400, "app", {"same"});

    step("user.read('base')",
         fmt::format("against {} (400 samples, 100.0% complete, 0.0% guessed)", hostile_name_as_text));
    step("[0.1, 0.6, 0.9].map((across) => user.tint(across, 2))", "red,grey,blue");
    step("user.hover(0.1, 2)", HasSubstr("Base 25.0% (100 samples) · +25.0 points"));
    step("user.read('rows')", "+25.0 | +25.0 | grown | app | −25.0 | −25.0 | vanished | app | 0.0 | 0.0 | same | app");
    step("user.search('vanished')", "Matched 0.0% (0 samples)");
    step("user.press('Escape i') || user.hover(0.9, 1)", AllOf(StartsWith("vanished"), HasSubstr("−25.0 points")));
    step("user.press('d') || user.listed()", "grown same");
  }
};

struct UnequalWeights : Tour {
  UnequalWeights() {
    add_unequal_weights("heap", profile::Unit::bytes);

    step("user.read('run')", "10 samples in 1.5 s (heap)");
    step("user.hover(0.85, 3)", AllOf(StartsWith("heavy"), HasSubstr("Total 90.0% (900 bytes)")));
    step("user.search('light')", "Matched 10.0% (100 bytes)");
  }
};

// Two samples a side prove nothing, however much they weigh.
struct DifferenceOfFewHeavySamples : Tour {
  DifferenceOfFewHeavySamples() {
    add_weighing(4'000'000'000, {"grown"});
    add_weighing(6'000'000'000, {"shrunk"});
    make_base();
    add_weighing(6'000'000'000, {"grown"});
    add_weighing(4'000'000'000, {"shrunk"});

    step("user.hover(0.1, 2)", AllOf(HasSubstr("Total 60.0% (6 s)"), HasSubstr("Base 40.0% (4 s) · +20.0 points")));
    step("[0.1, 0.9].map((across) => user.tint(across, 2))", "grey,grey");
  }
};

struct DeepAndManyStacks : Tour {
  DeepAndManyStacks() {
    std::vector<Call> deep(15'999, "descend");
    deep.emplace_back("bottom");
    add(100'000, "app", deep);
    for (int i = 0; i < 100'000; ++i) add(1, "app", {"wide", std::to_string(i).c_str()});

    step("user.read('all-threads')", "100,001 threads");
    step("user.press('i') || user.hover(0.25, 1)", StartsWith("bottom"));
    step("user.press('i') || user.search('/^9/')", "Matched 5.6% (11,111 samples)");
    step("user.hover(0.75, 3)", HasSubstr("(1 sample)"));
    step("user.find('scroller').scrollTop = 20 * 15000", "300000");
    step("user.hover(0.25, 5)", StartsWith("descend"));
    step("user.find('scroller').scrollTop = 20 * 16001", "320020");
    step("user.hover(0.25, 16001 - Math.round(user.find('scroller').scrollTop / 20))", StartsWith("bottom"));
  }
};

struct TracedCalls : Tour {
  TracedCalls() {
    add_calls({"main", "often", "step"}, {1000, 1000, 2000});
    add_calls({"main", "seldom", "step"}, {36'000});
    add_calls({"main", "seldom", "step", hostile_name}, {9000});

    step("user.read('latency')", "calls | 4 | not returned | 0 | max | 36 µs | p50 | 1 µs | p90 | 36 µs | p99 | 36 µs");
    step("[...user.find('histogram').children].map((bar) => bar.title).filter((text) => !text.endsWith(' 0 calls'))",
         "896 ns to 1.02 µs: 2 calls,1.79 µs to 2.05 µs: 1 call,32.8 µs to 41 µs: 1 call");
    step("user.hover(0.5, 3)", "often | /bin/app | Total 60.0% (3 calls) · Self 0.0% (0 calls)");
    step("document.querySelector('[value=time]').click() || user.hover(0.5, 4)",
         "step | /bin/app | Total 90.0% (36 µs) · Self 67.5% (27 µs)");
    step("user.find('slowest').children[1].firstChild.click() || user.read('zoomed')", "Showing 22.5% (9 µs)");
    step("user.find('traced').options[1].text", hostile_name_as_text);
    step("document.images.length", "0");
  }
};

// The outer call's frame has other marks as a caller than at its entry, and the slowest stack is very deep.
struct NestedAndDeepCalls : Tour {
  NestedAndDeepCalls() {
    add_calls({"main", {"outer", Method::code}, "inner"}, {3000});
    add_calls({"main", "outer"}, {4000});
    add_calls(std::vector<Call>(100'000, "deep"), {6000});

    step("document.querySelector('[value=time]').click() || user.hover(0.9, 3)",
         StartsWith("outer | /bin/app | Total 40.0% (4 µs) · Self 10.0% (1 µs)"));
    step("user.find('slowest').children[0].firstChild.click() || user.read('zoomed')", "Showing 60.0% (6 µs)");
  }
};

struct NoSamples : Tour {
  NoSamples() { step("user.read('empty')", StartsWith("No samples")); }
};

TEST(Page, AnswersThePointerAndTheKeyboard) {
  take<GraphAndTable, TimesThreadsAndWaits, Difference, UnequalWeights, DifferenceOfFewHeavySamples, TracedCalls,
       NestedAndDeepCalls, NoSamples, DeepAndManyStacks>();
}

class Timeline : public testing::Test, protected test::Example {};

TEST_F(Timeline, SumsOverTheWholeRunAreNotShownAtItsStart) {
  add(3, "app", {"main"});
  const PageTimeline timeline = build_timeline(profile(), std::vector<uint32_t>(3, 1), {});
  EXPECT_EQ(timeline.bins, 1);
  EXPECT_EQ(timeline.bin_ns, profile().run.duration_ns);
}

TEST_F(Timeline, PoolsThreadsAndWidensBinsButKeepsEverySample) {
  constexpr uint64_t window_ns = 10'000'000'000;
  constexpr uint32_t windows = 3600;
  profile().run.duration_ns = windows * window_ns;
  std::vector<uint32_t> nodes;
  for (uint32_t i = 0; i < 10 * windows; ++i) {
    const profile::ThreadId thread = builder.thread({1, i % 3000, "worker" + std::to_string(i % 100)});
    profile().samples.push_back({.time_ns = i / 10 * window_ns, .thread = thread, .weight = 7});
    nodes.push_back(1);
  }
  EXPECT_EQ(build_timeline(profile(), nodes, {}).bin_ns, 4 * window_ns);

  const PageTimeline timeline = build_timeline(profile(), nodes, {}, 8000);
  EXPECT_LE(timeline.cells.size(), 8000);
  ASSERT_EQ(timeline.lanes.size(), 256);
  EXPECT_EQ(timeline.lanes[200].threads, 28);
  EXPECT_TRUE(timeline.lanes[200].one_name);
  EXPECT_FALSE(timeline.lanes[255].one_name);
  std::vector<uint64_t> expected(timeline.bins);
  std::vector<uint64_t> counts(timeline.bins);
  for (const profile::Sample& sample : profile().samples)
    expected.at(sample.time_ns / timeline.bin_ns) += sample.weight;
  for (const PageTimeline::Cell& cell : timeline.cells) counts.at(cell.bin) += cell.amount;
  EXPECT_EQ(counts, expected);
}

}  // namespace
}  // namespace unspool::report
