#include "report/reported.h"
#include "support/failure.h"

namespace unspool::report {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

class LlvmSample : public Reported {
 protected:
  std::string as_llvm_shows_it() {
    return test::output_of({"llvm-profdata-19", "show", "--sample", save("llvm-sample")});
  }

  // Builds folder/program, and returns the compiler's remarks.
  std::string compile(const std::string& source, const std::vector<std::string>& flags = {}) {
    std::vector<std::string> command = {"clang", "-O2", "-gline-tables-only", "-fdebug-info-for-profiling", source};
    command.insert(command.end(), {"-o", folder / "program", "-Rpass-analysis=sample-profile"});
    command.insert(command.end(), flags.begin(), flags.end());
    const test::Finished finished = test::run(command);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.err;
  }
};

TEST_F(LlvmSample, CountsLinesInlinedCopiesAndCalls) {
  add_with_lines(8, {{{"main", 12}}, {{"work", 11}}});
  add_with_lines(30, {{{"main", 13}}, {{"work", 12, 2}}});
  add_with_lines(10, {{{"main", 13}}, {{"work", 12, 514}}});  // the same base, in an unrolled loop
  add_with_lines(15, {{{"main", 13}}, {{"work", 13}, {"leaf", 11}}});
  add_with_lines(1, {{{"main", 13}}, {{"work", 0}}});
  add_wait(1000, {"work"});
  EXPECT_EQ(test::contents_of(save("llvm-sample")),
            "main:0:0\n 2: 1 work:1\n 3: 7 work:7\n"
            "work:64:8\n 1: 8\n 2.1: 40\n 3: leaf:15\n  1: 15\n");
  EXPECT_THAT(as_llvm_shows_it(), HasSubstr("3: inlined callee: leaf: 15, 0, 1 sampled lines"));
}

TEST_F(LlvmSample, CountsASampleOfTheMeanWeightAsOne) {
  add_unequal_weights();
  // Each light sample is well under the mean, and has a stack of its own, but all are of one instruction.
  const profile::FrameId light = profile().stacks.back().frame;
  for (size_t i = 1; i < profile().samples.size(); ++i) profile().stacks[profile().samples[i].stack].frame = light;
  EXPECT_THAT(text("llvm-sample"), testing::StartsWith("heavy:9:9\n 2: 9\nlight:1:1\n 4: 1\n"));
}

TEST_F(LlvmSample, RefusesWhatIsNoMeasureOfExecution) {
  const std::pair<const char*, Event> recordings[] = {{"heap", {.name = "heap-peak", .unit = Unit::bytes}},
                                                      {"heap", {.name = "heap-calls"}},
                                                      {"bpf", Event::off_cpu(1000)},
                                                      {"bpf", Event::waker(1000)},
                                                      {"bpf", Event::crash()},
                                                      {"bpf", Event::calls("uprobes")}};
  for (const auto& [engine, event] : recordings) {
    profile().samples.clear();
    profile().run.engine = engine;
    use_event(event);
    add_with_lines(5, {{{"main", 11}}});
    EXPECT_THAT([&] { save("llvm-sample"); }, ThrowsMessage<Failure>(HasSubstr("not of " + event.name)));
  }
}

TEST_F(LlvmSample, NamesCannotBreakTheSyntax) {
  add_with_lines(1, {{{hostile_name, 11}}, {{"7: x", 11}, {"#", 11}}});
  const std::string listing = as_llvm_shows_it();
  EXPECT_THAT(listing, HasSubstr(R"(Function: \x37\x3a\x20x: 1, 1,)"));
  EXPECT_THAT(listing, HasSubstr(R"(Function: a\x3bb\x0a\x3c)"));
  EXPECT_THAT(listing, HasSubstr(R"(inlined callee: \x23: 1,)"));
}

TEST_F(LlvmSample, IsOfOneBinary) {
  add_with_lines(9, {{{"in_app", 11}}});
  add_with_lines(1, {{{"in_library", 11}}});
  profile().frames.back().module = builder.module({profile::ModuleKind::file, "/lib/libx.so", "abcd"});
  EXPECT_EQ(test::contents_of(save("llvm-sample")), "in_app:9:9\n 1: 9\n");
  for (const char* name : {"libx.so", "/lib/libx.so", "abcd"}) {
    EXPECT_EQ(test::contents_of(save("llvm-sample", {.binary = name})), "in_library:1:1\n 1: 1\n");
  }
  EXPECT_THAT([&] { save("llvm-sample", {.binary = "other"}); },
              ThrowsMessage<Failure>(HasSubstr("no binary 'other'")));
}

TEST_F(LlvmSample, WithoutLinesNamesTheFlags) {
  add(5, "app", {"main"});
  EXPECT_THAT([&] { save("llvm-sample"); },
              ThrowsMessage<Failure>(HasSubstr("-gline-tables-only -fdebug-info-for-profiling")));
}

TEST_F(LlvmSample, ClangAppliesTheCountsOfARecording) {
  const std::string source = folder.write("program.c", R"(#include <time.h>
static volatile unsigned sink;
static inline void churn(void) {
  for (int i = 0; i < 1000000; ++i) sink = sink * 3 + 1;
}
int main(void) {
  while (clock() < CLOCKS_PER_SEC / 5) churn();
}
)");
  compile(source);
  test::output_of({test::tool_path(), "record", "--", folder / "program"}, {.folder = folder.path()});
  const test::Finished report =
      test::run({test::tool_path(), "report", "--format", "llvm-sample", "-o", "counts"}, {.folder = folder.path()});
  ASSERT_THAT(report.err, HasSubstr("the profile is of " + folder / "program")) << report;
  EXPECT_THAT(test::contents_of(folder / "counts"), ContainsRegex("main:[0-9]+:[0-9]+\n.* 1(\\.[0-9]+)?: churn:"));
  EXPECT_THAT(compile(source, {"-fprofile-sample-use=" + folder / "counts"}),
              ContainsRegex("program.c:4:[0-9]+: remark: Applied [1-9][0-9]+ samples from profile .offset: 1\\."));
}

}  // namespace
}  // namespace unspool::report
