#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "report/example.h"
#include "report/report.h"

namespace unspool::report {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Page : public testing::Test, protected Example {
 protected:
  // A JavaScript expression over page_driver.js, and what it must give.
  void step(const std::string& expression, const testing::Matcher<std::string>& expected) {
    steps_.emplace_back(expression, expected);
  }

  // Opens the page in Chromium, at twice the usual pixel density, and takes the steps.
  void play() {
    const test::TempFolder folder;
    save_html(profile(), folder / "page.html");
    std::string script = test::contents_of(test::source_path("tests/report/page_driver.js")) + "const seen = [];\n";
    for (const auto& [expression, expected] : steps_) {
      script += fmt::format("try {{ seen.push({}); }} catch (error) {{ seen.push(error); }}\n", expression);
    }
    script += "document.documentElement.textContent = `<${seen.map(encodeURIComponent).join(',')},>`;";
    folder.write("page.html", test::contents_of(folder / "page.html") + "<script>" + script + "</script>");

    std::vector<std::string> command = test::split(
        "chromium --headless --disable-gpu --disable-background-networking --disable-component-update --disable-sync "
        "--no-first-run --disable-quic --window-size=1000,700 --force-device-scale-factor=2 --dump-dom",
        ' ');
    if (geteuid() == 0) command.emplace_back("--no-sandbox");
    command.insert(command.end(), {"--user-data-dir=" + folder / "browser", "file://" + folder / "page.html"});
    const std::string document = test::output_of(command, {.environment = {"HOME=" + folder.path()}});

    const std::vector<std::string> seen = test::split(document.substr(document.find("&lt;") + 4), ',');
    ASSERT_EQ(seen.size(), steps_.size() + 1) << document.substr(0, 1000);
    for (size_t i = 0; i < steps_.size(); ++i) EXPECT_THAT(decode(seen[i]), steps_[i].second) << steps_[i].first;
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

TEST_F(Page, HoversZoomsAndSearches) {
  add(1, "app", {hostile_name}, Ending::stack_unreadable);
  add(2, "app", {"main", {"emit", Method::frame_pointer}, {"write", Method::kernel}});
  add(4, "app", {"main", "parse", "parse"});
  add(3, "app", {"main", "parse"});
  profile().run.target = hostile_name;

  step("user.read('target')", hostile_name_as_text);
  step("user.read('figures')", "complete stacks | 90.0% | derived | 0.0% | guessed | 20.0% | lost | 0");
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
  step("user.press('Escape') && user.read('matched')", "");
  step("user.press('Escape') && user.hover(0.9, 3)", StartsWith("parse"));
  play();
}

TEST_F(Page, CopesWithDeepAndManyStacks) {
  std::vector<Call> deep(15'999, "descend");
  deep.emplace_back("bottom");
  add(100'000, "app", deep);
  for (int i = 0; i < 100'000; ++i) add(1, "app", {"wide", std::to_string(i).c_str()});

  step("user.search('/^9/')", "Matched 5.6% (11,111 samples)");
  step("user.hover(0.75, 3)", HasSubstr("(1 sample)"));
  step("user.find('scroller').scrollTop = 20 * 15000", "300000");
  step("user.hover(0.25, 5)", StartsWith("descend"));
  step("user.find('scroller').scrollTop = 20 * 16001", "320020");
  step("user.hover(0.25, 16001 - Math.round(user.find('scroller').scrollTop / 20))", StartsWith("bottom"));
  play();
}

TEST_F(Page, ShowsATracesHistogramAndWeighsByCallsOrTime) {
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
  play();
}

TEST_F(Page, ExplainsAnEmptyProfile) {
  step("user.read('empty')", StartsWith("No samples"));
  play();
}

}  // namespace
}  // namespace unspool::report
