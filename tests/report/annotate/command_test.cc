// `report --format annotate` on a real program, whose files then move or change.

#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <string>

#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Annotate : public Workshop {
 protected:
  Annotate() {
    for (const char* name : {"words.c", "words.h"})
      folder_.copy(source_path("tests/report/annotate/programs/") + name, name);
    shell("chmod a+r words.c words.h");
    launch_.environment.push_back("HOME=" + folder_.path());  // for perf's cache
  }

  void build_and_record(const std::string& compiler = "gcc -g") const {
    shell(compiler + " -O2 words.c -o app; unspool record -- ./app");
  }

  std::string annotate(const std::string& options = "--function outer") const {
    return shell("unspool report --format annotate " + options).out;
  }
};

const auto has_instructions = ContainsRegex(" ret\n| return to ");
const auto has_source = HasSubstr("// in outer");

TEST_F(Annotate, AgreesWithPerfAndObjdump) {
  shell("gcc -gdwarf-4 -O2 words.c -o app; perf record -q --no-bpf-event -e cpu-clock -c 1000000 -o perf.data ./app");
  const nlohmann::json result = nlohmann::json::parse(
      output_of({source_path("tests/report/annotate/against_perf.py"), tool_path(), "perf.data", "2"}, launch_));
  EXPECT_EQ(result.at("functions"), 2);
  EXPECT_GE(result.at("samples"), 20);
  EXPECT_GE(result.at("with_lines"), 30);
  EXPECT_EQ(result.at("as_perf"), result.at("instructions")) << result;
  EXPECT_EQ(result.at("as_objdump"), result.at("instructions")) << result;

  shell("mkdir root; mv app root; rm -r .debug");
  EXPECT_THAT(annotate("--function outer --sysroot root perf.data"), AllOf(has_instructions, has_source));
}

TEST_F(Annotate, ShowsInlinedCodeAndCalls) {
  build_and_record();
  EXPECT_THAT(annotate(), AllOf(ContainsRegex("%[^\n]* 16 [^\n]*// in outer\n[^\n]*%[^\n]*words.h:7 \\(mix\\)  return"),
                                ContainsRegex("%[^\n]* 17 [^\n]*// indirect call"), Not(HasSubstr("Note: /"))));
#ifdef __x86_64__
  EXPECT_THAT(annotate(), ContainsRegex("%[^\n]*call \\*[^\n]*  # in leaf\n"));
#endif
  EXPECT_THAT(annotate("--function mix"), AllOf(HasSubstr("Inlined in leaf"), HasSubstr("Inlined in outer"),
                                                ContainsRegex("%[^\n]* 7 [^\n]*// in mix"), Not(has_source)));
  EXPECT_THAT(annotate("--function outer --no-inline"), AllOf(has_source, Not(HasSubstr("words.h"))));

  EXPECT_THAT(contents_of(folder_ / "unspool.html"),
              AllOf(HasSubstr("words.h:7 (mix, from line 16)"), Not(has_source)));
  EXPECT_THAT(shell("unspool report --format html --embed-source").out, has_source);
}

TEST_F(Annotate, FindsMovedSourceAndRefusesAllElseInItsPlace) {
  build_and_record();
  shell("mkdir moved; cp words.c moved; touch words.c");
  EXPECT_THAT(annotate(), AllOf(HasSubstr("words.c: changed since the build"), Not(has_source), has_instructions));
  shell("rm words.c");
  EXPECT_THAT(annotate(), AllOf(HasSubstr("words.c: not found"), has_instructions));
  for (const char* other : {"mkfifo words.c", "ln -s /dev/zero words.c", "truncate -s 1G words.c"}) {
    shell(std::string("rm -f words.c; ") + other);
    EXPECT_THAT(annotate(), HasSubstr("words.c: not read")) << other;
  }

  shell(R"(sed -i -e '1s/^/\xef\xbb\xbf/' -e 's/  \/\/ in outer/\t\xe9\x1b[2J/' -e 's/$/\r/' moved/words.c)");
  EXPECT_THAT(
      annotate("--function outer --source-dir moved"),
      AllOf(HasSubstr("moved/words.c: shown unchecked"), ContainsRegex(" 16 [^\n]*i\\); +\\\\xe9\\\\x1b\\[2J\n")));
  shell("sed -i '12,$d' moved/words.c");
  EXPECT_THAT(annotate("--function outer --source-dir moved"), HasSubstr("too few lines"));
}

TEST_F(Annotate, TrustsAChecksumOverTimes) {
  build_and_record("clang -gdwarf-5");
  shell(R"(sed -i 's/$/\r/' words.c)");
  EXPECT_THAT(annotate(), AllOf(has_source, Not(HasSubstr("Note: /"))));
  shell("sed -i 's/sink = 0/sink = 1/' words.c; touch -d 2001-01-01 words.c");
  EXPECT_THAT(annotate("--function outer --source-dir ."), AllOf(HasSubstr("by its MD5"), Not(has_source)));
}

TEST_F(Annotate, NeverShowsTheInstructionsOfAnotherBuild) {
  build_and_record();
  shell("mkdir old; mv app old; gcc -g -O1 words.c -o app");
  EXPECT_THAT(annotate(), AllOf(HasSubstr("app has changed since the recording (by its build id)"),
                                HasSubstr("words.h:7 (mix"), Not(has_instructions)));
  EXPECT_THAT(annotate("--function outer --debug-dir old"), AllOf(has_instructions, has_source));

  build_and_record("gcc -s -Wl,--build-id=none");
  EXPECT_THAT(annotate(""), AllOf(HasSubstr("no build id"), HasSubstr("no lines"), has_instructions));
  shell("gcc -s -Wl,--build-id=none -O0 words.c -o app");
  EXPECT_THAT(annotate(""), AllOf(HasSubstr("app has changed since the recording"), Not(has_instructions)));
}

TEST_F(Annotate, KeepsRootsPrivateFilesOutOfAPage) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  shell("chmod 600 words.c");
  build_and_record();
  const std::string page = "unspool report --format html --embed-source";
  EXPECT_THAT(shell(page).out, AllOf(HasSubstr("words.c: private"), Not(has_source)));
  EXPECT_THAT(shell(page + " --source-dir .").out, has_source);
}

}  // namespace
}  // namespace unspool::test
