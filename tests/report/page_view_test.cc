// How the page's view is chosen, kept and shown. page_test.cc tests its figures.

#include "profile/query/view.h"
#include "report/page_tour.h"

namespace unspool::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// In one second, "reader" runs early and then waits, and "writer" runs late.
struct TwoThreads : Tour {
  TwoThreads() {
    profile().run.duration_ns = 1'000'000'000;
    add(300, "", {"main", "read", "parse"});
    place(300, {1, 1, "reader"}, 100);
    add_wait(400, {"main", "sleep"});
    place(1, {1, 1, "reader"}, 400);
    add(100, "", {"main", "write", test::hostile_name});
    place(100, {1, 2, "writer"}, 700);
  }
};

struct StepsAreKeptAndUndone : TwoThreads {
  StepsAreKeptAndUndone() {
    const std::vector<std::pair<std::string, std::string>> steps = {
        {"0", "callers both"},
        {"user.press('c')", "callers on"},
        {"user.drag(0.05, 0.75)", "callers on | 0 s to 0.8 s: 400 ms"},
        {"user.click('#threads button')", "callers on | 0 s to 0.8 s, 1 thread: 300 ms"},
        {"user.point('click', 0.5, 2)", "callers on | 0 s to 0.8 s, 1 thread: 300 ms | Showing 100.0% (300 ms)"},
        {"user.press('f')", "callers on | 0 s to 0.8 s, 1 thread: 300 ms | Callees of main"},
        {"user.press('i')", "callees on | 0 s to 0.8 s, 1 thread: 300 ms | Callers of main"},
        {"user.search('a&b=#%')", "callees on | 0 s to 0.8 s, 1 thread: 300 ms | Callers of main | No match | a&b=#%"}};
    const size_t last = steps.size() - 1;
    for (const auto& [action, view] : steps) step("(" + action + ", user.view())", view);
    for (size_t i = last; i-- > 0;) step("(await user.travel(-1), user.view())", steps[i].second);
    for (size_t i = 1; i <= last; ++i) step("(await user.travel(1), user.view())", steps[i].second);
    reload();
    step("user.view()", steps[last].second);
    for (size_t i = last; i-- > 0;) step("(user.press('Escape'), user.view())", steps[i].second);
    step("(await user.travel(-1), user.view())", steps[1].second);
  }
};

struct AnAddressCanBeSent : TwoThreads {
  AnAddressCanBeSent() {
    step("user.point('click', 0.95, 2) || user.point('click', 0.5, 4) || user.read('scope')",
         StartsWith("Shares of a;b"));
    step("user.press('Escape', 'scope')", "Shares of main");
    step("user.drag(0.65, 0.95) && user.click('#threads > :nth-child(2)', 'selected')",
         "0.6 s to 1 s, 1 thread: 100 ms");
    step("user.press('s m l') || user.click('#rows > :last-child', 'matched')", StartsWith("Matched 100.0%"));
    open_again();
    step("user.view()",
         "callers both | 0.6 s to 1 s, 1 thread: 100 ms | Showing 100.0% (100 ms) | "
         "Matched 100.0% (100 ms), 100.0% of this view");
    const std::string layout =
        "[user.read('timeline') !== '', getComputedStyle(document.body).colorScheme, "
        "document.querySelector('[data-order=descending]').value]";
    step(layout, "false,dark,total");
    step("user.press('Escape Escape') || user.view()", "callers both | 0.6 s to 1 s, 1 thread: 100 ms");
    step("user.press('Escape') || user.view()", "callers both | 0.6 s to 1 s: 300 ms");
    step("user.press('Escape Escape') || user.view()", "callers both");
    step(layout, "false,dark,total");
    step("user.press('m l s') || await user.travel(-3) || " + layout, "false,dark,total");
  }
};

struct NonsenseInTheAddress : TwoThreads {
  NonsenseInTheAddress() {
    fragment = "#event=x&time=9-x&threads=7&zoom=1.2&focus=%&cpu=off&weight=time&comparison=shares&sort=__proto__";
    step("user.view()", "callers off");
    step("user.press('Escape') || location.hash", "");
  }
};

struct TypingIsOneStep : TwoThreads {
  TypingIsOneStep() {
    type("i/pars");
    step("user.view()", "callees both | Matched 37.5% (300 ms) | pars");
    step("await user.travel(-1) || user.view()", "callees both");
    step("await user.travel(1) || user.press('Escape') || user.view()", "callees both");
    step("user.press('Escape') || user.view()", "callers both");
  }
};

struct SeveralEvents : TwoThreads {
  SeveralEvents() {
    use_event({.name = "heap", .unit = Unit::bytes, .period = 0});
    add_weighing(3 << 20, {"main", "read", "grow"});
    place(1, {1, 1, "reader"}, 100);
    add_weighing(1 << 20, {"main", "write"});
    place(1, {1, 2, "writer"}, 700);
    views = make_views({profile(), "x.db"}, std::nullopt, view_for("html"));

    step("[user.read('notes'), ...Array.from(user.find('event').options, ({text}) => text)]", ",cpu-clock,heap");
    step("user.point('click', 0.1, 3) || user.listed()", "parse read");
    step("user.press('e') || user.view()", "callers | Showing 75.0% (3 MiB)");
    reload();
    step("[user.find('event').value, user.read('run'), user.listed()]", "heap,2 samples in 1 s (heap),grow read");
    step("await user.travel(-1) || [user.find('event').value, user.view()]",
         "cpu-clock,callers both | Showing 37.5% (300 ms)");
    step("await user.travel(1) || user.press('Escape') || user.listed()", "parse read");
  }
};

struct SharesOfThreadsFollowTheGraph : TwoThreads {
  SharesOfThreadsFollowTheGraph() {
    const std::string both = "[user.read('threads'), user.hover(0.1, 1)]";
    step(both, StartsWith("reader | 1 | 700 ms | 87.5% | writer | 2 | 100 ms | 12.5%,reader | Total 87.5% (700 ms"));
    step("user.press('c') || " + both,
         StartsWith("reader | 1 | 300 ms | 75.0% | writer | 2 | 100 ms | 25.0%,reader | Total 75.0% (300 ms"));
    step("(user.press('c'), " + both + ")",
         StartsWith("reader | 1 | 400 ms | 100.0% | writer | 2 | 0 s | 0.0%,reader | Total 100.0% (400 ms"));
    step("(user.press('c'), user.drag(0.65, 0.95), " + both + ")",
         StartsWith("reader | 1 | 200 ms | 66.7% | writer | 2 | 100 ms | 33.3%,reader | Total 66.7% (200 ms"));
  }
};

struct SearchesAreMarkedAndHinted : TwoThreads {
  SearchesAreMarkedAndHinted() {
    const std::string marks = "['summary', 'activity'].flatMap((id) => [0.15, 0.55].map((x) => user.isPurple(id, x)))";
    step(marks, "false,false,false,false");
    step("user.search('sleep') && " + marks, "false,true,false,true");
    step("user.search('parse') && " + marks, "true,false,true,false");

    step("user.search('absent') + user.read('hint')", "No match");
    step("user.search('[off-cpu]') + user.read('hint')", "Matched 50.0% (400 ms)");
    step("user.search('parse|sleep') + user.read('hint')", "No matchSearch as a regular expression: /parse|sleep/i");
    click("#hint");
    step("user.view()", "callers both | Matched 87.5% (700 ms) | /parse|sleep/i");
  }
};

struct SearchesScrollToTheirMatch : Tour {
  SearchesScrollToTheirMatch() {
    for (int i = 0; i < 20; ++i) add(5, "busy", {"main"});
    std::vector<Call> deep(300, "descend");
    deep.emplace_back("bottom");
    add(4, "quiet", deep);

    const std::string in_view = "user.hover(0.99, 302 - user.find('scroller').scrollTop / 20)";
    step("user.search('bottom') && " + in_view, StartsWith("bottom"));
    step("user.isPurple('activity', 0.5)", "true");
    reload();
    step(in_view, StartsWith("bottom"));
    step("user.search('main') && user.hover(0.5, 2)", StartsWith("main"));
  }
};

// It has every kind of text and of box, and every part but the trace panel.
struct Crowded : Tour {
  Crowded() {
    const auto add_all = [&](size_t grown, size_t shrunk) {
      add(grown, "app",
          {"main", {"std::vector<std::string>::emplace_back(const char*, size_t)", Method::frame_pointer}});
      add(shrunk, "app", {"main", "shrunk", {"write", Method::kernel}});
      add(300, "app", {"cut"}, Ending::stack_unreadable);
      add_with_lines(grown / 2 + 200, {{{"main", 11}, {"inlined", 12}}}, 500'000'000);
      add_wait(300, {"main", {"sleep", Method::frame_pointer}}, "a thread of long name");
    };
    profile().run.target = "/usr/local/bin/server --config /etc/server/with/a/long/path/to/its/configuration.toml";
    profile().run.notes = {"A note on what the profile lacks."};
    add_all(100, 600);
    make_base();
    add_all(500, 300);
  }
};

struct TextHasContrast : Crowded {
  TextHasContrast() {
    step("user.click('#threads button') || user.drag(0, 0.5) && user.press('Escape Escape')", "");
    for (const std::string scheme : {"dark", "light"}) {
      act([=](test::Browser& browser) { browser.prefer_scheme(scheme); });
      step("getComputedStyle(document.body).colorScheme", scheme);
      step("user.hover(0.6, 3) && user.faintTexts()", "");
      step("user.search('write') && user.faintTexts()", "");
      step("(user.press('d d'), user.faintTexts())", "");
      step("user.search('x|y') && user.hover(0.3, 2) && user.faintTexts()", "");
      step("(user.press('Escape Escape Escape'), user.search(''), user.press('d d'), user.faintTexts())", "");
      step("(user.press('d'), user.click('#threads button'), user.drag(0, 0.5), user.press('?'), user.faintTexts())",
           "");
      step("user.press('Escape Escape Escape') || user.view()", "callers both amounts");
    }
    step("(user.find('run').style.color = '#888', user.faintTexts())", HasSubstr("samples in"));
  }
};

struct NarrowWindow : Crowded {
  NarrowWindow() {
    width = 420;
    step("user.drag(0, 0.9) && user.point('click', 0.7, 2) || user.search('inlined|main') && user.clipped()", "");
    step("user.find('graph').clientWidth > 350 && user.find('graph').clientHeight > 400", "true");
    step("user.hover(0.9, 3) && user.clipped()", "");
    click("#hint");
    click("#show-table");
    click("#rows > :first-child");
    step("user.clipped() + user.read('matched')", StartsWith("Matched"));
    for (const char* closer : {"#close-keys", "#target"}) {
      click("#show-keys");
      step("user.clipped() + user.read('keys')", StartsWith("× | Anywhere"));
      click(closer);
      step("user.read('keys')", "");
    }
    step("(user.find('search').style.minWidth = '500px', user.clipped())", HasSubstr("search"));
  }
};

// The made-up code of "parse" is one long instruction for each frame. That of "write" is the kernel's.
struct LinesOfAFunction : Tour {
  LinesOfAFunction() {
    width = 420;
    fragment = "#table=shown";
    add(3, "app", {"main", "parse"});
    add(1, "app", {"main", {"write", Method::kernel}});
    options.list_code = [](const Profile&, ModuleId, std::span<const uint64_t> offsets, const ListingLimits&) {
      Listing listing;
      for (const uint64_t offset : offsets)
        listing.code.push_back({{offset, 1, offset}, "parse", {{offset, "add " + std::string(200, 'x')}}});
      return listing;
    };

    const auto is_shown = AllOf(StartsWith("parse | app · Self 75.0% (3 ms)"), HasSubstr("add xxx"));
    click("#rows .lines");
    step("user.read('annotation')", is_shown);
    step("user.clipped() + user.faintTexts() + user.press('m') + user.faintTexts()", "");
    reload();
    step("user.read('annotation')", is_shown);
    step("user.press('Escape', 'annotation')", "");
    step("await user.travel(-1) || user.read('annotation')", is_shown);
    click("#annotated");
    step("user.reach('#graph') && user.hover(0.3, 3)", HasSubstr("Press a for its lines"));
    step("user.press('a', 'annotation')", is_shown);
    step("user.press('a') || user.hover(0.9, 3) && user.press('a', 'no-lines')", HasSubstr("no lines of write"));
    step("user.press('Escape') || user.point('click', 0.3, 3) || user.read('annotate')", "Show the lines of parse");
    click("#annotate");
    step("user.read('annotation')", is_shown);
  }
};

struct NarrowTrace : Tour {
  NarrowTrace() {
    width = 420;
    add_calls({"main", "a_function_with_a_name_that_is_much_too_long_for_a_narrow_window"}, {1000, 2000, 36'000});
    step("user.drag(0, 0.5) + user.clipped() + user.faintTexts()", "");
    click("#slowest button");
    step("user.press('m') + user.clipped() + user.faintTexts() + user.read('zoomed')", "Showing 100.0% (3 calls)");
  }
};

TEST(Page, KeepsItsViewInItsAddress) {
  take<StepsAreKeptAndUndone, AnAddressCanBeSent, NonsenseInTheAddress, TypingIsOneStep, SeveralEvents,
       LinesOfAFunction>();
}

TEST(Page, KeepsItsPartsInStepAndLegible) {
  take<SharesOfThreadsFollowTheGraph, SearchesAreMarkedAndHinted, SearchesScrollToTheirMatch, TextHasContrast,
       NarrowWindow, NarrowTrace>();
}

}  // namespace
}  // namespace unspool::report
