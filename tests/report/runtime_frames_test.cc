// Python, Java and JavaScript frames among native ones, in each report.

#include "profile/query/runtime_frames.h"

#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cstdio>
#include <memory>
#include <set>

#include "report/page_tour.h"
#include "report/reported.h"
#include "report/thread_listing.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Code = test::Example::Code;

Code native(const char* name, Method method = Method::dwarf) { return {"/bin/app", name, "", 0, 0, method}; }

Code python(const char* name, const std::string& file, uint32_t line, uint32_t first_line = 1) {
  return {python_path, name, file, line, first_line};
}

class RuntimeFrames : public Reported {
 protected:
  void add_usual() {
    add_mixed(6, {native("main"),
                  python("<module>", "/srv/app.py", 9),
                  native("call"),
                  python("handle", "/srv/app.py", 4, 3),
                  native("malloc"),
                  {"[kernel]", "page_fault"}});
    add_mixed(3, {native("main"), python("<module>", "/srv/app.py", 9), {"[jit]", "stub"}});
    add_mixed(1, {native("start_thread"), native("collect")});
  }

  std::string output(const std::vector<std::string>& arguments) {
    record(profile());
    const test::Finished finished = command(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }

  Profile without_native() {
    Profile view = shown();
    EXPECT_TRUE(hide_native_frames(view));
    return view;
  }
};

TEST_F(RuntimeFrames, NativeOnesAreHiddenAfterFiltersAndOnlyBesideThem) {
  add_usual();
  EXPECT_EQ(output({"--format", "folded"}),
            "app;main;<module>;call;handle;malloc;page_fault 6\napp;main;<module>;stub 3\n"
            "app;start_thread;collect 1\n");
  EXPECT_EQ(output({"--format", "folded", "--no-native"}),
            "app;<module> 3\napp;<module>;handle 6\napp;start_thread;collect 1\n");
  EXPECT_EQ(output({"--format", "folded", "--no-native", "--match", "malloc", "--by", "module"}),
            "[python];<module>;handle 6\n");
  EXPECT_THAT(output({"--no-native", "--match", "collect"}), HasSubstr("--no-native hides nothing"));
}

TEST_F(RuntimeFrames, HidingKeepsWaitsAndGuesses) {
  add_mixed(2, {python("run", "/a.py", 2), native("helper", Method::frame_pointer), native("leaf")});
  add_mixed(1, {python("run", "/a.py", 3), native("read")});
  profile().run.events.push_back(Event::off_cpu(1000));
  profile().samples.back().event = 1;
  EXPECT_EQ(test::list_paths(without_native()), "app;run 2\napp;run;[off-cpu] 1\n");
  EXPECT_THAT(output({"--no-native"}), HasSubstr("guessed by frame pointer (2)"));
}

TEST_F(RuntimeFrames, HidingKeepsATracedFunction) {
  add_calls({"compress"}, {1000});
  const Sample call = profile().samples.back();
  add_mixed(1, {native("main"), python("save", "/a.py", 2), native("call"), native("compress")});
  const StackId stack = profile().samples.back().stack;
  profile().samples = {call};
  profile().samples[0].stack = stack;
  const nlohmann::json trace = nlohmann::json::parse(output({"--format", "json", "--no-native"})).at("trace");
  EXPECT_EQ(trace.at("callers").at(0).at("caller"), "save");
  EXPECT_EQ(trace.at("slowest").at(0).at("stack"), nlohmann::json::array({"compress", "save"}));
}

TEST_F(RuntimeFrames, NamesakesStayApart) {
  add_mixed(4, {python("<module>", "/srv/shop/__init__.py", 2)});
  add_mixed(3, {python("<module>", "/srv/cart/__init__.py", 2)});
  add_mixed(2, {python("<lambda>", "/srv/app.py", 5, 5)});
  add_mixed(1, {python("<lambda>", "/srv/app.py", 7, 7)});
  EXPECT_THAT(text("summary"), AllOf(ContainsRegex("40.0%[^\n]* shop/__init__.py +<module>\n"),
                                     ContainsRegex("20.0%[^\n]* app.py:5 +<lambda>\n"),
                                     ContainsRegex("30.0%[^\n]* cart/__init__.py:2 +<module>\n")));
  EXPECT_THAT(text("tree"), AllOf(HasSubstr("<module> (cart/__init__.py)"), HasSubstr("<lambda> (app.py:7)")));
  EXPECT_THAT(text("svg"), HasSubstr("in shop/__init__.py</title>"));
  EXPECT_EQ(text("folded"), "app;<lambda> 3\napp;<module> 7\n");
  const nlohmann::json second = nlohmann::json::parse(text("json")).at("functions").at(1);
  EXPECT_EQ(second.at("file"), "/srv/cart/__init__.py");
  EXPECT_EQ(second.at("self"), 3'000'000);
  EXPECT_THAT(text("speedscope"), AllOf(HasSubstr("/srv/shop/__init__.py"), HasSubstr("/srv/cart/__init__.py")));
}

TEST_F(RuntimeFrames, ADifferencePairsFunctionsThatHaveMoved) {
  add_mixed(5, {python("load", "/v1/shop/models.py", 12, 10)});
  add_mixed(7, {python("load", "/v1/cart/models.py", 12, 10)});
  record(profile(), "base.db");
  test::Example::operator=({});
  add_mixed(50, {python("load", "/v2/shop/models.py", 22, 20)});
  add_mixed(7, {python("load", "/v2/cart/models.py", 12, 10)});
  const nlohmann::json functions =
      nlohmann::json::parse(output({"--format", "json", "--base", "base.db"})).at("functions");
  ASSERT_EQ(functions.size(), 2);
  EXPECT_EQ(functions[0].at("file"), "/v2/shop/models.py");
  EXPECT_EQ(functions[0].at("base_self"), 5'000'000);
  EXPECT_EQ(functions[1].at("base_self"), 7'000'000);
  EXPECT_THAT(output({"--format", "lines", "--base", "base.db"}), ContainsRegex("\\+45.0 ms +shop/models.py:22"));
}

TEST_F(RuntimeFrames, TheProgramsFunctionIsResponsible) {
  use_event({.name = "heap-peak", .unit = Unit::bytes, .period = 1000});
  add_mixed(4, {python("load", "/srv/app.py", 2), python("decode", "/usr/lib/python3.11/json/decoder.py", 3),
                native("PyMem_Malloc")});
  add_mixed(3,
            {{java_path, "Shop.fill", "Shop.java", 2}, {java_path, "java.util.ArrayList.grow", "ArrayList.java", 3}});
  add_mixed(2, {{javascript_path, "send", "/srv/a.js", 2}, {javascript_path, "alloc", "node:buffer", 3}});
  add_mixed(1, {python("load", "/srv/app.py", 2), python("zeros", "/usr/lib/python3.11/site-packages/np.py", 3)});
  EXPECT_THAT(text("summary"), ContainsRegex("with its system code\n 40.0%[^\n]* load\n 30.0%[^\n]* Shop.fill\n"
                                             " 20.0%[^\n]* send\n 10.0%[^\n]* zeros\n"));
}

TEST_F(RuntimeFrames, AStackWithUnreadOnesIsNotComplete) {
  add_mixed(3, {native("main"), python("run", "/a.py", 2)});
  add_mixed(1, {native("main"), {"[unread Python]", "[unread Python]"}});
  EXPECT_THAT(text("summary"), AllOf(HasSubstr("75.0%  complete stacks (3)"),
                                     HasSubstr("25.0%  incomplete: frames of a runtime were not read (1)")));
  EXPECT_EQ(nlohmann::json::parse(text("json")).at("unread"), 1);
  EXPECT_THAT(text("lines"), AllOf(HasSubstr("Incomplete: 1."), Not(HasSubstr("debug files"))));
  EXPECT_EQ(output({"--format", "folded", "--no-native", "--exclude", "[unread Java]"}),
            "app;[unread Python] 1\napp;run 3\n");
}

TEST_F(RuntimeFrames, NoHashPassesForAnAddress) {
  add_mixed(1, {python("run", "/a.py", 2), {"[unread Python]", "[unread Python]"}, {"[jit]", "stub"}});
  {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(std::fopen((folder / "listing").c_str(), "we"),
                                                              std::fclose);
    print_thread_listing({shown(), std::vector<ThreadState>(1)}, true, out.get());
  }
  EXPECT_EQ(test::contents_of(folder / "listing"),
            "Thread 1 (app)  (running)\n  #0   stub  ([jit])\n  #1   [unread Python]  ([unread Python])\n"
            "  #2   run  ([python])  /a.py:2\n");
  EXPECT_THAT(
      test::output_of({"go", "tool", "pprof", "-raw", save("pprof")}, {.environment = {"HOME=" + folder.path()}}),
      AllOf(ContainsRegex(": 0x0 M=[0-9]+ run /a.py:2"), ContainsRegex(": 0x0 M=[0-9]+ stub")));
  EXPECT_THAT(text("annotate"), AllOf(HasSubstr("Nothing can be shown"), Not(HasSubstr("Address"))));
  profile().samples.clear();
  add_mixed(1, {python("run", "/a.py", 2)});
  EXPECT_THAT([&] { save("llvm-sample"); }, testing::ThrowsMessage<Failure>(HasSubstr("no sample lies in a known")));
}

TEST_F(RuntimeFrames, StackHidesNativeOnesToo) {
  if (geteuid() != 0) GTEST_SKIP() << "reading a sibling process needs root";
  test::Process target(
      {"/usr/bin/python3", "-c", "import os\ndef wait(): os.write(1, b'ready'); os.read(0, 1)\nwait()"});
  target.await_output("ready");
  EXPECT_THAT(test::output_of({test::tool_path(), "stack", "--no-native", std::to_string(target.pid())}),
              testing::EndsWith(")\n  #0   wait  ([python])  <string>:2\n  #1   <module>  ([python])  <string>:3\n"));
}

TEST_F(RuntimeFrames, AreAnnotatedWithTheirSource) {
  profile().run.start_unix_ns = uint64_t{1} << 62;
  const std::string source = folder.write("shop.py", "import os\ndef run():\n  x = 1\n  spin(x)\n");
  ASSERT_EQ(chmod(source.c_str(), 0644), 0);
  add_mixed(3, {python("run", source, 4, 2)});
  add_mixed(1, {python("gone", "/no/such.py", 8, 7)});
  EXPECT_THAT(output({"--format", "annotate"}),
              AllOf(HasSubstr("Function in shop.py"), HasSubstr("2  def run():\n"),
                    ContainsRegex("75.0%[^\n]* 4    spin\\(x\\)\n"), Not(HasSubstr("ddress")), Not(HasSubstr("-g"))));
  EXPECT_THAT(output({"--format", "annotate", "--function", "gone"}),
              AllOf(HasSubstr("/no/such.py: not found"), ContainsRegex("25.0%[^\n]* 8\n")));
  EXPECT_THAT(output({"--format", "html"}), Not(HasSubstr("spin(x)")));
  EXPECT_THAT(output({"--format", "html", "--embed-source"}), HasSubstr("spin(x)"));
}

TEST_F(RuntimeFrames, KeepTheirLinesInARecordingThatIsCutOffOrNamedAgain) {
  add_usual();
  const std::string expected = text("lines");
  store::RecordingWriter writer(folder / "unspool.db");
  writer.begin();
  writer.flush(profile());
  EXPECT_EQ(command({"--format", "lines"}).out, expected);
  writer.end();
  EXPECT_THAT(test::run({test::tool_path(), "symbolize", folder / "unspool.db"}).err, Not(HasSubstr("python")));
  EXPECT_EQ(command({"--format", "lines"}).out, expected);
}

TEST_F(RuntimeFrames, EachKindHasItsOwnCategoryAndColour) {
  add_mixed(
      1, {native("f"), python("f", "a", 1), {java_path, "f", "b", 1}, {javascript_path, "f", "c", 1}, {"[jit]", "f"}});
  const nlohmann::json firefox = nlohmann::json::parse(text("firefox"));
  std::string categories;
  for (const size_t category : firefox.at("shared").at("frameTable").at("category"))
    categories += firefox.at("meta").at("categories").at(category).at("name").get<std::string>() + " ";
  EXPECT_EQ(categories, "User Python Java JavaScript Generated ");
  EXPECT_EQ(firefox.at("shared").at("funcTable").at("isJS"),
            nlohmann::json::array({false, true, true, true, false, false}));

  const std::string svg = text("svg");
  std::set<std::string> fills;
  for (size_t at = 0; (at = svg.find("<g><title>f (", at + 1)) != std::string::npos;)
    fills.insert(svg.substr(svg.find("fill=", at), 14));
  EXPECT_EQ(fills.size(), 5);
}

struct NativeFramesCanBeHidden : Tour {
  NativeFramesCanBeHidden() {
    add_mixed(6, {native("main"),
                  python("run", "/a.py", 2),
                  {java_path, "Shop.fill", "Shop.java", 2},
                  {javascript_path, hostile_name, hostile_name, 2},
                  native("leaf")});
    add_mixed(4, {native("main"), python("run", "/b.py", 2), {"[unread Python]", "[unread Python]"}});
    step("user.read('legend')", "app | Python | Java | JavaScript | Unread frames");
    step("new Set([2, 3, 4, 5].map((row) => user.colours(0.3, row)[0])).size", "4");
    step("user.clipped() + user.faintTexts() + user.press('m') + user.faintTexts()", "");
    step("user.search('leaf')", "Matched 60.0% (6 ms)");
    click("#native > :last-child");
    step("user.view() + ' ' + location.hash",
         "callers hidden | No match | leaf #native=hidden&scheme=dark&search=leaf");
    step("user.press('Escape') || user.view()", "callers shown | Matched 60.0% (6 ms) | leaf");
    step("user.search('') + user.press('n') + user.hover(0.3, 2)", AllOf(HasSubstr("a.py"), HasSubstr("60.0%")));
    step("user.point('click', 0.9, 2) || user.read('zoomed')", "Showing 40.0% (4 ms)");
    open_again();
    step("user.view()", "callers hidden | Showing 40.0% (4 ms)");
    step("user.press('Escape') || user.point('click', 0.3, 2) || user.read('zoomed')", "Showing 60.0% (6 ms)");
    reload();
    step("user.view()", "callers hidden | Showing 60.0% (6 ms)");
  }
};

TEST(Page, HidesNativeFramesAndColoursEachRuntime) { take<NativeFramesCanBeHidden>(); }

}  // namespace
}  // namespace unspool::report
