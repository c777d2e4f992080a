// Recording and verifying programs that have SFrame.

#include <gmock/gmock.h>

#include <filesystem>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// How the caller of `spin` was found, a method a line.
std::string methods_from_spin(const Recorder& recorder) {
  return output_of({"sqlite3", recorder.folder() / "unspool.db", R"(
    SELECT DISTINCT methods.name FROM stacks AS callee JOIN stacks AS caller ON caller.id = callee.callers
    JOIN frames ON frames.id = callee.frame JOIN functions ON functions.id = frames.function
    JOIN methods ON methods.id = caller.method WHERE functions.name = 'spin' )"});
}

class SframeAlone : public testing::TestWithParam<const char*> {};

TEST_P(SframeAlone, GivesTheKnownPath) {
  ASSERT_THAT(output_of({"readelf", "-SW", program_path(GetParam())}), Not(HasSubstr(".eh_frame")));
  const Recorder recorder;
  EXPECT_TRUE(shows_exactly(recorder.record({"--", program_path(GetParam())}), {chain_path(GetParam())}));
  EXPECT_EQ(methods_from_spin(recorder), "sframe\n");
}

TEST_P(SframeAlone, IsRightAtEveryInstruction) {
  const Finished finished = run({tool_path(), "verify", "--unwind", "sframe", "--from", "middle", "--steps", "300",
                                 "--", program_path(GetParam())});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out,
              AllOf(HasSubstr("0 wrong, 0 cut"), HasSubstr("300 of the stacks had a frame found by SFrame")));
}

INSTANTIATE_TEST_SUITE_P(Linkers, SframeAlone,
                         testing::Values("sframe_bfd", "sframe_gold", "sframe_lld", "sframe_mold"),
                         [](const auto& test) { return std::string(test.param); });

TEST(Sframe, AnEntryStubWithAnOrdinaryRowStillEndsTheStack) {
  const Recording recording = Recorder().record({"--", program_path("sframe_start")});
  EXPECT_TRUE(shows_exactly(recording, {{"sframe_start", "_start;main", "outer;middle;spin"}}));
}

TEST(Sframe, NamelessFunctionsGoByTheirDescriptors) {
  const Recorder recorder;
  const std::string program = recorder.install("sframe_lld");
  const std::string symbols = output_of({"nm", program});
  const auto nameless = [&](const std::string& name) {
    const std::string address = symbols.substr(symbols.find(" T " + name + "\n") - 16, 16);
    return "sframe_lld+0x" + address.substr(address.find_first_not_of('0'));
  };
  output_of({"strip", program});
  const std::string root = "sframe_lld+0x*;__libc_start_main*;__libc_start_call_main|libc.so.6+0x*;" + nameless("main");
  const std::string calls = nameless("outer") + ";" + nameless("middle") + ";" + nameless("spin");
  const Recording recording = recorder.record({"--", program});
  EXPECT_GT(samples_under(recording, root + ";" + calls) * 10, recording.samples * 8) << recording;
}

TEST(Sframe, TheOptionChoosesTheTable) {
  const struct {
    const char* program;
    const char* option;
    const char* method;
  } cases[] = {
      {"sframe_both", "auto", "dwarf\n"}, {"sframe_both", "sframe", "sframe\n"}, {"sframe_bfd", "dwarf", "code\n"}};
  for (const auto& [program, option, method] : cases) {
    const Recorder recorder;
    const Recording recording = recorder.record({"--unwind", option, "--", program_path(program)});
    EXPECT_TRUE(shows_exactly(recording, {chain_path(program)})) << option;
    EXPECT_EQ(methods_from_spin(recorder), method) << option;
  }
}

TEST(Sframe, AnUnknownVersionIsNotedAndIgnored) {
  const Recorder recorder;
  std::string file = contents_of(program_path("sframe_both"));
  const std::string section = recorder.folder() / "section";
  output_of({"objcopy", "-O", "binary", "--only-section=.sframe", program_path("sframe_both"), section});
  file.at(file.find(contents_of(section)) + 2) = 9;
  const std::string program = recorder.folder().write("future", file);
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  EXPECT_TRUE(shows_exactly(recorder.record({"--unwind", "sframe", "--", program}), {chain_path("future")}));
  EXPECT_THAT(output_of({tool_path(), "report", "--format", "json", recorder.folder() / "unspool.db"}),
              HasSubstr("/future, .sframe is of an unknown version (9), and is ignored."));
}

TEST(Sframe, VerifyShowsAnAssemblersWrongRow) {
  const Finished finished = run({tool_path(), "verify", "--unwind", "sframe", "--from", "middle", "--steps", "5", "--",
                                 program_path("sframe_start")});
  EXPECT_EQ(finished.status, 1) << finished;
  EXPECT_THAT(finished.out, AllOf(HasSubstr("_start (sframe_start)"), HasSubstr("cfa=rsp+8 ra=[cfa-8] (SFrame)")));
}

TEST(Sframe, VerifyRefusesToPassAProgramWithNone) {
  const Finished finished = run(
      {tool_path(), "verify", "--unwind", "sframe", "--from", "middle", "--steps", "5", "--", program_path("chain")});
  EXPECT_EQ(finished.status, 2) << finished;
  EXPECT_THAT(finished.err, HasSubstr("has SFrame; build it with -Wa,--gsframe"));
}

}  // namespace
}  // namespace unspool::test
