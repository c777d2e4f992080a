// The page's figures, as a user gets to see them. page_view_test.cc tests how its view is chosen, kept and shown.

#include <fmt/core.h>

#include <random>

#include "profile/query/view.h"
#include "report/page/page_timeline.h"
#include "report/page_tour.h"

namespace unspool::report {
namespace {

using test::hostile_name;
using test::hostile_name_as_text;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct GraphAndTable : Tour {
  GraphAndTable() {
    density = 2;
    add(1, "app", {hostile_name}, Ending::stack_unreadable);
    add(2, "app", {"main", {"emit", Method::frame_pointer}, {"write", Method::kernel}});
    add(4, "app", {"main", "parse", "parse"});
    add(3, "app", {"main", "parse"});
    profile().run.target = hostile_name;

    step("user.read('target')", hostile_name_as_text);
    step("user.read('figures')", "complete stacks | 90.0% | derived | 0.0% | guessed | 20.0% | lost | 0");
    step("user.find('figures').children[0].title", HasSubstr("stack cut: 1 sample\n  /bin/app: 1 sample"));
    step("user.find('graph').width / user.find('graph').clientWidth", "2");
    step("user.hover(0.5, 3)", "parse | /bin/app | Total 70.0% (7 ms, 7 samples) | Self 30.0% (3 ms, 3 samples)");
    step("user.hover(0.9, 4)", "");
    step("user.hover(0.05, 2)", StartsWith("[incomplete: stack cut]"));
    step("user.hover(0.05, 3)", StartsWith(hostile_name_as_text));
    step("document.images.length", "0");
    step("user.hover(0.2, 3)", HasSubstr("Guessed by frame pointer in 2 ms"));
    step("[user.colours(0.2, 3).length > 1, user.colours(0.5, 3).length > 1]", "true,false");

    step("user.search('PARS')", "Matched 70.0% (7 ms)");
    step("[user.colours(0.5, 3), user.colours(0.5, 2)].map((seen) => seen.includes('ffd93f8b'))", "true,false");
    step("user.search('/^(emit|parse)$/')", "Matched 90.0% (9 ms)");
    step("user.search('/(/')", HasSubstr("Invalid regular expression"));
    step("user.search('absent')", "No match");

    step("user.search('') || user.point('click', 0.2, 3)", "undefined");
    step("user.read('zoomed')", "Showing 20.0% (2 ms)");
    step("user.read('rows')",
         "100.0% | 2 ms | 100.0% | 2 ms | write | [kernel] | 0.0% | 0 s | 100.0% | 2 ms | emit | app");
    step("user.hover(0.9, 4)", StartsWith("write | [kernel] | Total 20.0% (2 ms, 2 samples), 100.0% of this view"));
    step("user.hover(0.02, 2)", StartsWith("main"));
    step("user.search('write')", "Matched 20.0% (2 ms), 100.0% of this view");
    step("user.press('Escape', 'matched')", "");
    step("user.press('Escape') || user.hover(0.9, 3)", StartsWith("parse"));

    // The inverse: recursion, a guess and a missing caller keep their shares.
    step("user.press('i') || user.hover(0.3, 1)", "parse | /bin/app | Total 70.0% (7 ms, 7 samples)");
    step("user.hover(0.3, 2)", "parse | /bin/app | Total 40.0% (4 ms, 4 samples)");
    step("user.hover(0.6, 2)", "main | /bin/app | Total 30.0% (3 ms, 3 samples)");
    step("user.hover(0.8, 2)", AllOf(StartsWith("emit"), HasSubstr("Guessed by frame pointer in 2 ms")));
    step("user.hover(0.95, 1)", AllOf(StartsWith(hostile_name_as_text), HasSubstr("outer callers")));
    step("user.point('click', 0.3, 2) || user.read('rows')",
         "100.0% | 4 ms | 100.0% | 4 ms | parse | app | 0.0% | 0 s | 100.0% | 4 ms | main | app");

    // A function that recurs above the zoomed frame still has its total below.
    step("user.press('i') || user.point('click', 0.5, 4) || user.read('table')",
         "Shares of parse | Self | Total | Function | Module | Source | 100.0% | 4 ms | 100.0% | 4 ms | parse | app");
    step("user.press('Escape', 'rows')", StartsWith("70.0% | 7 ms | 70.0% | 7 ms | parse | app | 20.0% | 2 ms"));
    step("user.click('[value=total]', 'rows')", StartsWith("0.0% | 0 s | 90.0% | 9 ms | main | app | 70.0%"));
    step("user.press('s') || user.listed()", hostile_name_as_text + std::string(" emit main parse write"));
    step("user.press('r') || user.listed()", StartsWith("write parse main emit"));
    step("user.click('#rows > :nth-child(2)', 'matched')", "Matched 70.0% (7 ms)");
    step("user.press('3 ArrowDown', 'matched')", "Matched 90.0% (9 ms)");
    step("user.press('ArrowUp Enter', 'focused')", "Callees of parse");
    step("user.hover(0.9, 0)", "parse | /bin/app | Total 70.0% (7 ms, 7 samples) | Self 30.0% (3 ms, 3 samples)");
    step("user.press('i') || user.hover(0.9, 1)", StartsWith("main | /bin/app | Total 70.0% (7 ms, 7 samples)"));
    step("user.press('Escape Escape Escape', 'focused')", "");
    step("user.search('AI') && user.listed()", "main");

    step("user.press('Escape 2 ArrowDown ArrowDown ArrowDown')", StartsWith("parse"));
    step("user.press('ArrowLeft Enter', 'zoomed')", "Showing 20.0% (2 ms)");
    step("user.press('Backspace', 'zoomed')", "Showing 90.0% (9 ms)");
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
    step("user.read('threads')", "app | 1 | 400 ms | 50.0% | " + hostile + " | 2 | 400 ms | 50.0%");
    step("user.hover(0.6, 3)",
         "early | /bin/app | /src/early.c:10 | Total 37.5% (300 ms, 300 samples) | Self 37.5% (300 ms, 300 samples) | "
         "Inlined");
    step("user.hover(0.95, 3)", AllOf(HasSubstr(hostile + ":10"), Not(HasSubstr("Inlined"))));
    step("user.read('rows')", HasSubstr("early | app · early.c:10"));
    step("user.hover(0.5, 0)", HasSubstr("Off the CPU for 400 ms"));
    step("user.press('c') || user.listed()", "early late main");
    step("user.press('c') || user.listed()", "[off-cpu] sleep");

    // Half of the wait lies in this range.
    step("user.press('c') || user.drag(0.65, 0.95)", "0.6 s to 1 s: 300 ms");
    step("user.listed()", "[off-cpu] late sleep main");
    step("user.click('#threads button', 'selected')", "0.6 s to 1 s, 1 thread: 100 ms");
    step("user.hover(0.1, 3)", AllOf(StartsWith("late"), HasSubstr("Total 100.0% (100 ms, 100 samples)")));
    step("user.search('early')", "No match");
    step("user.search('') || user.drag(0.75, 0.35)", "0.2 s to 0.6 s, 1 thread: 0 s");
    step("user.read('nothing')", StartsWith("No samples in this selection"));
    step("user.drag(0.1, 0.1)", "1 thread: 400 ms");
    step("user.click('#selected', 'selected')", "");
    step("user.press('1 ArrowRight Shift+ArrowRight ArrowRight', 'selected')", "0.1 s to 0.3 s: 300 ms");
    step("user.press('Escape ArrowDown Space ArrowDown Space', 'selected')", "2 threads: 800 ms");
    step("document.images.length", "0");
  }
};

struct LiveBytes : Tour {
  LiveBytes() {
    use_event({.name = "heap-peak", .unit = Unit::bytes});
    add_weighing(3 << 20, {"main", "load"});
    profile().run.duration_ns = 1'000'000'000;
    profile().run.memory = {{500'000'000, 1 << 20, 2 << 20, 4 << 20}, {1'000'000'000, 1 << 20, 0, 2 << 20}};

    const auto is_painted = [](double across, double down) {
      return fmt::format(
          "((c) => c.getContext('2d').getImageData(c.width * {}, c.height * {}, 1, 1).data[3] > 0)"
          "(user.find('memory'))",
          across, down);
    };
    step("user.read('memory-row')", "Peak: 3 MiB live | 1 MiB in blocks | 2 MiB mapped | 4 MiB resident");
    step(fmt::format("[{}, {}, {}]", is_painted(0.2, 0.4), is_painted(0.8, 0.4), is_painted(0.8, 0.9)),
         "true,false,true");
  }
};

// One function takes four times as long, one is gone, and a large one differs only by chance.
struct Difference : Tour {
  Difference() {
    add(100, "app", {"grown"});
    add(2000, "app", {"noisy"});
    add(400, "app", {"same"});
    add(100, "app", {"vanished"});
    profile().run.target = hostile_name;
    make_base();
    add(1600, "app", {"grown"});
    add(2150, "app", {"noisy"});
    add(400, "app", {"same"});

    const std::string tints = "[0.1, 0.5, 0.92, 0.988].map((across) => user.tint(across, 2))";
    step("user.read('base')",
         fmt::format("against {} (2,600 samples, 100.0% complete, 0.0% guessed)", hostile_name_as_text));
    step(tints, "red,grey,grey,blue");
    step("[0.245, 0.26].map((across) => user.hover(across, 2).split(' ')[0])", "grown,noisy");
    step("user.hover(0.1, 2)", HasSubstr("Base 3.8% (100 ms) · +1.5 s (×16)"));
    step("user.hover(0.5, 2)", HasSubstr("+150 ms (within sampling noise)"));
    step("user.read('rows')",
         "+1.5 s | ×16 | +1.5 s | ×16 | grown | app | −100 ms | gone | −100 ms | gone | vanished | app | "
         "+150 ms | noise | +150 ms | noise | noisy | app | 0 | same | 0 | same | same | app");
    step("user.search('vanished')", "Matched 0.0% (0 s), −100 ms (gone)");
    step("user.press('Escape i') || user.hover(0.99, 1)", StartsWith("vanished"));

    step("user.press('i d') || " + tints, "red,blue,blue,blue");
    reload();
    step("user.view() + user.hover(0.1, 2)", AllOf(StartsWith("callers shares"), HasSubstr("+34.7 points (×10)")));
    step("user.press('d') || user.listed()", "noisy grown same");
  }
};

// Nothing has changed, so no selection may look as if it had. The graph has no level of threads.
struct DifferenceOfAPart : Tour {
  DifferenceOfAPart() {
    for (const uint64_t time_ms : {100, 1000}) {
      add(1000, "", {"log"});
      place(1000, {1, 1, "logger"}, time_ms);
      for (const uint32_t tid : {2, 3}) {
        add(500, "", {"work"});
        place(500, {1, tid, "worker"}, time_ms);
      }
    }
    views = make_views({profile(), "new.db"}, NamedProfile{profile(), "old.db"}, {.by = "none"});

    const std::string seen = "[user.view(), user.read('caveat'), user.tint(0.2, 1), user.listed()].join('; ')";
    step("user.click('#threads button') || " + seen, "callers amounts | 1 thread: 2 s; ; grey; log");
    step("user.click('#threads > :nth-child(2)') || " + seen,
         "callers shares | 1 thread: 1 s; Shares are compared, since the base keeps every thread of a chosen name.; "
         "grey; work");
    step("user.press('1 ArrowDown ArrowDown ArrowDown Space') || " + seen,
         "callers amounts | 2 threads: 2 s; ; grey; work");
    step("user.drag(0, 0.5) && " + seen,
         AllOf(StartsWith("callers shares"), HasSubstr("a range of time narrows only this profile.; grey; work")));
    step("user.press('Escape') || user.view()", "callers amounts | 2 threads: 2 s");
  }
};

// Counts of calls are exact, so the least change is no noise.
struct DifferenceOfCalls : Tour {
  DifferenceOfCalls() {
    add_calls({"step"}, {1000, 1000});
    make_base();
    add_calls({"step"}, {1000, 1000, 1000});
    step("user.hover(0.5, 2) + user.tint(0.5, 2)", HasSubstr("+1 call (+50.0%)red"));
  }
};

// Grouping gives the thread a row for each module.
struct LanesAreRealThreads : Tour {
  LanesAreRealThreads() {
    add(3, "", {"main"});
    add(1, "", {"main", {"write", Method::kernel}});
    place(4, {.pid = 7, .tid = 8, .name = "worker"}, 100);
    views = make_views({profile(), "x.db"}, std::nullopt, {.by = "module"});
    for (Thread& thread : views[0].threads) thread.command = "app --serve";

    step("user.read('threads')", "worker | 8 | 4 ms | 100.0%");
    step("user.find('threads').firstChild.title", "worker: thread 8 of process 7\napp --serve");
    step("user.hover(0.1, 1)", StartsWith("[kernel] | Total 25.0%"));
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

    step("user.hover(0.1, 2)",
         AllOf(HasSubstr("Total 60.0% (6 s)"), HasSubstr("Base 40.0% (4 s) · +2 s (within sampling noise)")));
    step("[0.1, 0.9].map((across) => user.tint(across, 2))", "grey,grey");
  }
};

struct DeepAndManyStacks : Tour {
  DeepAndManyStacks() {
    std::vector<Call> deep(15'999, "descend");
    deep.emplace_back("bottom");
    add(100'000, "app", deep);
    for (int i = 0; i < 100'000; ++i) add(1, "app", {"wide", std::to_string(i).c_str()});

    step("user.read('all-threads')", "100,001 threads | 200 s");
    step("user.press('i') || user.hover(0.25, 1)", StartsWith("bottom"));
    step("user.press('i') || user.search('/^9/')", "Matched 5.6% (11.1 s)");
    step("user.hover(0.75, 3)", HasSubstr("(1 ms, 1 sample)"));
    step("user.search('') || user.point('click', 0.25, 3) || await user.perform([]) && user.listed()",
         "bottom descend");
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
    step("user.hover(0.5, 3)", "often | /bin/app | Total 60.0% (3 calls) | Self 0.0% (0 calls)");
    step("document.querySelector('[value=time]').click() || user.hover(0.5, 4)",
         "step | /bin/app | Total 90.0% (36 µs) | Self 67.5% (27 µs)");
    step("user.read('thread-total')", "40 µs");
    step("user.find('slowest').children[1].firstChild.click() || user.read('zoomed')", "Showing 22.5% (9 µs)");
    step("user.find('traced').options[1].text", hostile_name_as_text);
    step("document.images.length", "0");
  }
};

// Early on, one thread makes more calls in a bin than are kept exactly. Later both make a few.
struct CallsOfASelection : Tour {
  CallsOfASelection() {
    width = 1600;
    profile().run.duration_ns = 1'000'000'000;
    std::vector<uint64_t> durations_ns;
    for (uint64_t i = 1; i <= 100; ++i) durations_ns.push_back(i * 1000);
    add_calls({"main", "early", "step"}, durations_ns);
    place(100, {1, 1, "one"}, 100);
    add_calls({"main", "late", "step"}, {500'000, 700'000});
    place(2, {1, 1, "one"}, 700);
    add_calls({"main", "other", "step"}, {900'000});
    place(1, {1, 2, "two"}, 700);

    const std::string slowest = "Array.from(user.find('slowest').querySelectorAll('b'), (time) => time.textContent)";
    step("user.drag(0.65, 0.95) && user.read('latency')",
         "calls | 3 | not returned | 0 | max | 900 µs | p50 | 700 µs | p90 | 900 µs | p99 | 900 µs");
    step("user.click('#threads button', 'slowest')",
         "700 µs350 µs off the CPU · thread 1 | step ← late ← main | "
         "500 µs250 µs off the CPU · thread 1 | step ← late ← main");
    step("Array.from(user.find('histogram').children, (bar) => bar.title).filter((text) => !/ 0 calls/.test(text))",
         "459 µs to 524 µs: 1 call,655 µs to 786 µs: 1 call");
    step("user.drag(0.05, 0.25) && user.read('latency')",
         "calls | 100 | not returned | 0 | max | 100 µs | p50 | 50.5 µs | p90 | 90 µs | p99 | 99 µs");
    step(slowest, AllOf(StartsWith("100 µs,99 µs,"), testing::EndsWith(",82 µs,81 µs")));
    step("user.click('#selected', 'latency')", StartsWith("calls | 103 | not returned | 0 | max | 900 µs"));
  }
};

// The outer call's frame has other marks as a caller than at its entry, and the slowest stack is very deep.
struct NestedAndDeepCalls : Tour {
  NestedAndDeepCalls() {
    add_calls({"main", {"outer", Method::code}, "inner"}, {3000});
    add_calls({"main", "outer"}, {4000});
    add_calls(std::vector<Call>(100'000, "deep"), {6000});

    step("document.querySelector('[value=time]').click() || user.hover(0.9, 3)",
         StartsWith("outer | /bin/app | Total 40.0% (4 µs) | Self 10.0% (1 µs)"));
    step("user.find('slowest').children[0].firstChild.click() || user.read('zoomed')", "Showing 60.0% (6 µs)");
  }
};

struct NoSamples : Tour {
  NoSamples() { step("user.read('empty')", StartsWith("No samples")); }
};

TEST(Page, AnswersThePointerAndTheKeyboard) {
  take<GraphAndTable, TimesThreadsAndWaits, LiveBytes, Difference, DifferenceOfAPart, DifferenceOfCalls,
       LanesAreRealThreads, UnequalWeights, DifferenceOfFewHeavySamples, TracedCalls, CallsOfASelection,
       NestedAndDeepCalls, NoSamples, DeepAndManyStacks>();
}

class Timeline : public testing::Test, protected test::Example {};

TEST_F(Timeline, SumsOverTheWholeRunAreNotShownAtItsStart) {
  add(3, "app", {"main"});
  const PageTimeline timeline = build_timeline(profile(), std::vector<uint32_t>(3, 1), 1);
  EXPECT_EQ(timeline.bins, 1);
  EXPECT_EQ(timeline.bin_ns, profile().run.duration_ns);
}

TEST_F(Timeline, CellsAreSortedAndMergedHoweverManyABinHas) {
  std::mt19937 random(1);
  std::vector<uint32_t> pool(500);
  std::ranges::generate(pool, [&] { return static_cast<uint32_t>(random()); });
  std::vector<uint32_t> nodes;
  for (uint32_t i = 0; i < 5000; ++i) {
    const profile::ThreadId thread = builder.thread({1, i % 50 == 0 ? 1U : 2U, "app"});
    profile().samples.push_back({.time_ns = random() % 3 * 500'000'000, .thread = thread, .weight = 1 + random() % 9});
    nodes.push_back(pool[random() % pool.size()]);
  }
  const PageTimeline timeline = build_timeline(profile(), nodes, 1);
  std::map<std::pair<size_t, uint32_t>, uint64_t> expected;
  for (size_t i = 0; i < nodes.size(); ++i)
    expected[{timeline.slot_of(profile().samples[i]), nodes[i]}] += profile().samples[i].weight;
  std::vector<decltype(expected)::value_type> cells;
  cells.reserve(timeline.cells.size());
  for (const PageTimeline::Cell& cell : timeline.cells)
    cells.emplace_back(std::pair(size_t{cell.lane} * timeline.bins + cell.bin, cell.node), cell.amount);
  EXPECT_THAT(cells, testing::ElementsAreArray(expected));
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
  EXPECT_EQ(build_timeline(profile(), nodes, 1).bin_ns, 4 * window_ns);

  const PageTimeline timeline = build_timeline(profile(), nodes, 1, 8000);
  EXPECT_LE(timeline.cells.size(), 8000);
  ASSERT_EQ(timeline.lanes.size(), 256);
  EXPECT_EQ(timeline.lanes[200].threads, 28);
  EXPECT_EQ(timeline.lanes[200].names.size(), 1);
  EXPECT_EQ(timeline.lanes[255].names.size(), 45);
  std::vector<uint64_t> expected(timeline.bins);
  std::vector<uint64_t> counts(timeline.bins);
  for (const profile::Sample& sample : profile().samples)
    expected.at(sample.time_ns / timeline.bin_ns) += sample.weight;
  for (const PageTimeline::Cell& cell : timeline.cells) counts.at(cell.bin) += cell.amount;
  EXPECT_EQ(counts, expected);
}

}  // namespace
}  // namespace unspool::report
