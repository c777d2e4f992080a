#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "profile/example.h"
#include "report/page_browser.h"
#include "report/report.h"

namespace unspool::report {

// A profile, and what a user does with its page. Chromium is slow to start, so one takes many tours.
class Tour : protected test::Example {
 public:
  void take(test::Browser& browser) {
    const test::TempFolder folder;
    if (views.empty()) views.push_back(shown());
    write_report(views, "html", options, folder / "page.html");
    browser.open("file://" + folder / "page.html" + fragment, width, density);
    step("user.errors", "");
    for (const Stage& stage : stages_) {
      if (stage.action) stage.action(browser);
      if (stage.expressions.empty()) continue;
      const std::vector<std::string> seen = browser.evaluate(stage.expressions);
      for (size_t i = 0; i < stage.expected.size(); ++i)
        EXPECT_THAT(seen.at(i), stage.expected[i]) << stage.expressions[i];
    }
  }

 protected:
  // A JavaScript expression over page_driver.js, and what it must give.
  void step(const std::string& expression, const testing::Matcher<std::string>& expected) {
    stages_.back().expressions.push_back(expression);
    stages_.back().expected.push_back(expected);
  }

  void act(const std::function<void(test::Browser&)>& action) { stages_.push_back({action}); }
  void reload() { act(&test::Browser::reload); }
  void click(const std::string& selector) {
    act([=](test::Browser& browser) { browser.click(selector); });
  }
  void type(const std::string& letters) {
    act([=](test::Browser& browser) { browser.type(letters); });
  }

  // Sends the page's address to someone who has not seen it.
  void open_again() {
    act([this](test::Browser& browser) {
      browser.open(browser.evaluate({"location.href.replace('#', '?again#')"})[0], width, density);
    });
  }

  // Moves the last `count` samples.
  void place(size_t count, const profile::Thread& thread, uint64_t time_ms) {
    for (Sample& sample : std::span(profile().samples).last(count)) {
      sample.thread = builder.thread(thread);
      sample.time_ns = time_ms * 1'000'000;
    }
  }

  std::vector<Profile> views;  // if none, shown()
  Options options;
  std::string fragment;
  int width = 1200;
  int density = 1;

 private:
  struct Stage {
    std::function<void(test::Browser&)> action;
    std::vector<std::string> expressions;
    std::vector<testing::Matcher<std::string>> expected;
  };

  std::vector<Stage> stages_ = std::vector<Stage>(1);
};

template <class... Tours>
void take() {
  test::Browser browser;
  (Tours().take(browser), ...);
}

}  // namespace unspool::report
