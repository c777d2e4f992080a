#include "report/reported.h"

namespace unspool::report {
namespace {

using testing::HasSubstr;

class Svg : public Reported {
 protected:
  std::string query(const std::string& xpath) {
    std::string found = test::output_of({"xmllint", "--nonet", "--xpath", "string(" + xpath + ")", save("svg")});
    if (found.ends_with('\n')) found.pop_back();
    return found;
  }

  // The title and the shapes of a function's box, counted from 1 through both graphs.
  static std::string box(const std::string& name, int which = 1) {
    return "(//*[local-name()='g'][starts-with(*[1], '" + name + " (')])[" + std::to_string(which) + "]";
  }
};

TEST_F(Svg, BoxesAreAsWideAsTheirSamples) {
  add(1, "app", {"main", "lex"});
  add(2, "app", {"main", "parse"});
  add(1, "worker", {"parse"}, Ending::stack_unreadable);
  EXPECT_EQ(query(box("all") + "/*[2]/@width"), "1180.00");
  EXPECT_EQ(query(box("lex") + "/*[2]/@width"), "295.00");
  EXPECT_EQ(query(box("lex") + "/*[2]/@x + 295 = " + box("parse", 1) + "/*[2]/@x"), "true");
  EXPECT_EQ(query(box("parse") + "/*[1]"), "parse (2 samples, 2.00 ms, 50.0%)\nin app");
  EXPECT_EQ(query(box("[incomplete: stack cut]") + "/*[2]/@x = " + box("worker") + "/*[2]/@x"), "true");
  EXPECT_EQ(query("/*/@height > " + box("parse") + "/*[2]/@y + 16"), "true");
}

TEST_F(Svg, BoxesAreAsWideAsTheirWeights) {
  add_unequal_weights();
  EXPECT_EQ(query(box("heavy") + "/*[2]/@width"), "1062.00");
  EXPECT_EQ(query(box("light") + "/*[1]"), "light (100 events, 10.0%)\nin app");
}

TEST_F(Svg, HatchesTheGuessedShare) {
  add(3, "app", {"main", "parse"});
  add(1, "app", {{"main", Method::frame_pointer}, "parse"});
  EXPECT_EQ(query("count(//*[@fill='url(#guessed)'])"), "1");
  EXPECT_EQ(query(box("main") + "/*[@fill='url(#guessed)']/@width"), "295.00");
  EXPECT_EQ(query("local-name(//*[@id='guessed'])"), "pattern");
}

TEST_F(Svg, TellsWaitsFromWork) {
  add(5, "app", {"main"});
  add_wait(4'000'000'000, {"main"});
  EXPECT_THAT(query(box("main") + "/*[1]"),
              testing::AllOf(HasSubstr("4,000,000,005 samples"), HasSubstr("off the CPU: 4000000 s")));
}

TEST_F(Svg, ShowsWhatGrewAndWhatIsGone) {
  add(200, "app", {"main", "gone"});
  add(200, "app", {"main", "grown"});
  make_base();
  add(400, "app", {"main", "grown"});
  const auto is_red = [](const std::string& colour) { return colour.substr(1, 2) > colour.substr(5, 2); };
  EXPECT_TRUE(is_red(query(box("grown") + "/*[2]/@fill")));
  EXPECT_FALSE(is_red(query(box("gone") + "/*[2]/@fill")));
  EXPECT_EQ(query(box("grown", 1) + "/*[2]/@width"), "1180.00");
  EXPECT_EQ(query(box("grown", 2) + "/*[2]/@width"), "590.00");
  EXPECT_THAT(query(box("gone") + "/*[1]"),
              HasSubstr("gone (0 samples)\nbase: 200 samples, 200 ms, 50.0%\nchange: -200 ms"));
}

TEST_F(Svg, WhatHasOnlyLostShareOrChangedByChanceIsGrey) {
  add(100, "app", {"steady"});
  add(100, "app", {"chance"});
  make_base();
  add(100, "app", {"steady"});
  add(120, "app", {"chance"});
  add(900, "app", {"new"});
  for (const char* name : {"steady", "chance"}) EXPECT_EQ(query(box(name) + "/*[2]/@fill"), "#e6e6e9") << name;
  EXPECT_THAT(query(box("chance") + "/*[1]"), HasSubstr("within sampling noise"));
}

TEST_F(Svg, NamesStayText) {
  profile().run.target = profile().modules[0].path = hostile_name;
  add(50, hostile_name, {hostile_name, "]]>&\xef\xbf\xbf"});
  add(2, "app", {"éééééééééééééééééé"});
  EXPECT_EQ(query("count(//*[local-name()='text'][. = '" + std::string(hostile_name_as_text) + "'])"), "3");
  EXPECT_EQ(query(box(R"(]]>&\xef\xbf\xbf)") + "/*[3]"), R"(]]>&\xef\xbf\xbf)");
  EXPECT_EQ(query(box("éééééééééééééééééé") + "/*[3]"), "éééé…");
}

TEST_F(Svg, ShowsNotesAboveTheGraph) {
  add(1, "app", {"main"});
  profile().run.notes = {"Filtered by --focus <a>", std::string(300, 'x')};
  const std::string notes = "//*[@class='note'][*]";
  EXPECT_EQ(query(notes + "[1]/text()"), "Filtered by --focus <a>");
  EXPECT_THAT(query(notes + "[2]/text()"), testing::EndsWith("x…"));
  EXPECT_EQ(query(notes + "[2]/*"), std::string(300, 'x'));
  EXPECT_EQ(query(notes + "[2]/@y < " + box("all") + "/*[2]/@y"), "true");
  EXPECT_EQ(query("/*/@height > " + box("main") + "/*[2]/@y + 16"), "true");
}

TEST_F(Svg, SaysSoWithoutSamples) { EXPECT_THAT(query("/"), HasSubstr("0 samples.")); }

}  // namespace
}  // namespace unspool::report
