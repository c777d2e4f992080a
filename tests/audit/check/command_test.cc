// `unspool check` as a user runs it.

#include <elf.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cstddef>
#include <filesystem>

#include "audit/check/checked.h"
#include "harness/folded.h"
#include "harness/process.h"
#include "harness/system_binaries.h"
#include "unwind/bytes/sanitizers.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

Finished run_check(Words arguments, const Launch& launch = {}) {
  arguments.insert(arguments.begin(), {tool_path(), "check"});
  return run(arguments, launch);
}

std::string hex_of(const Built& built, const std::string& label) {
  return fmt::format("{:#x}", built.address_of(label));
}

TEST(Command, RightTablesGetOneLineAndStatus0) {
  const Built library("small.S");
  const Finished finished = run_check({library.path()});
  EXPECT_EQ(finished.out, library.path() + ": 2 agree, 0 mismatch, 0 undecided; 0 bytes of code have no table\n");
  EXPECT_EQ(finished.err, "");
  EXPECT_EQ(finished.status, 0);
}

TEST(Command, AMismatchShowsTheInstructionsAndBothRules) {
  const Built library("wrong.S");
  const Finished finished = run_check({library.path()});
  EXPECT_THAT(finished.out, HasSubstr(fmt::format(R"(  mismatch in .eh_frame: {0}..{1} cfa_not_back
      {2:#x}  add $0x18, %rsp
    > {3}  ret
        the rule for cfa is wrong
        declared  cfa=rsp+32 ra=[cfa-8]
        computed  cfa=rsp+8 ra=[cfa-8]
)",
                                                  hex_of(library, "cfa_not_back"), hex_of(library, "late_row"),
                                                  library.address_of("at_return") - 4, hex_of(library, "at_return"))));
  EXPECT_EQ(finished.status, 1);
}

TEST(Command, UndecidedAndUncoveredCodeIsListedButIsNoFinding) {
  const Finished finished = run_check({Built("undecidable.S").path()});
  EXPECT_THAT(finished.out, HasSubstr("2 agree, 0 mismatch, 6 undecided; 4 bytes of code have no table"));
  EXPECT_THAT(finished.out, ContainsRegex("undecided in .eh_frame: [0-9a-fx.]+ holds_data: no path reaches"));
  EXPECT_THAT(finished.out, ContainsRegex("no table: [0-9a-fx.]+ tableless"));
  EXPECT_EQ(finished.status, 0);
}

TEST(Command, OverlappingEntriesAreAFinding) {
  const Built library("small.S");
  std::string file = contents_of(library.path());
  const uint64_t cie = section_of(library.path(), ".eh_frame").offset;
  const uint64_t first_fde = cie + 4 + file[cie];
  file[first_fde + 12] += 2;  // the size of its code follows its length, its CIE and its start
  const std::string path = library.folder().write("overlapping", file);
  const Finished finished = run_check({path});
  EXPECT_THAT(finished.out, ContainsRegex("overlap in .eh_frame: [0-9a-fx.]+ framed and [0-9a-fx.]+ frameless"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(json::parse(run_check({"--json", path}).out)["files"][0]["overlaps"][0][1]["name"], "frameless");
}

TEST(Command, EachBadFileGetsOneLineAndTheOthersGoOn) {
  const Built library("small.S");
  const TempFolder& folder = library.folder();
  const std::string whole = contents_of(library.path());
  std::string foreign = whole;
  foreign[offsetof(Elf64_Ehdr, e_machine)] = EM_S390;
  const Finished finished =
      run_check({folder.write("text", "no program\n"), folder.write("half", whole.substr(0, whole.size() / 2)),
                 folder.write("foreign", foreign), folder / "missing", library.path()});
  EXPECT_THAT(split(finished.err, '\n'), ElementsAre(AllOf(HasSubstr("/text"), HasSubstr("ELF")),
                                                     AllOf(HasSubstr("/half"), HasSubstr("cut short")),
                                                     AllOf(HasSubstr("/foreign"), HasSubstr("architecture")),
                                                     AllOf(HasSubstr("/missing"), HasSubstr("No such file"))));
  EXPECT_THAT(finished.out, HasSubstr(library.path() + ": 2 agree"));
  EXPECT_EQ(finished.status, 2);
}

TEST(Command, NothingToCheckIsAFailure) {
  const TempFolder empty;
  for (const Words& arguments : {Words{}, Words{empty.path()}}) {
    const Finished finished = run_check(arguments);
    EXPECT_EQ(split(finished.err, '\n').size(), 1) << finished;
    EXPECT_EQ(finished.status, 2);
  }
}

TEST(Command, AFolderIsSearchedForLinkedFilesEachMetOnce) {
  const TempFolder folder;
  std::filesystem::create_directory(folder / "inner");
  folder.copy(Built("small.S").path(), "right.so");
  folder.copy(Built("wrong.S").path(), "inner/wrong.so");
  folder.copy(Built("wrong.S", {"-c"}).path(), "object.o");
  folder.write("notes.txt", "no program\n");
  std::filesystem::create_symlink("right.so", folder / "link.so");
  std::filesystem::create_symlink("..", folder / "inner/loop");
  const Finished finished = run_check({folder.path()});
  EXPECT_THAT(finished.out, EndsWith("2 files: 4 agree, 15 mismatch, 0 undecided\n"));
  EXPECT_EQ(finished.err, "");
  EXPECT_EQ(finished.status, 1);
}

TEST(Command, JsonHasTheCountsAndEveryFinding) {
  const Built wrong("wrong.S");
  const Built undecidable("undecidable.S");
  const json all = json::parse(run_check({"--json", wrong.path(), undecidable.path(), wrong.folder() / "missing"}).out);
  EXPECT_EQ(all["agree"], 4);
  EXPECT_EQ(all["mismatch"], 15);
  EXPECT_EQ(all["undecided"], 6);
  const json row = {{"address", hex_of(wrong, "at_return")},
                    {"instruction", "ret"},
                    {"subject", "cfa"},
                    {"declared", "cfa=rsp+32 ra=[cfa-8]"},
                    {"computed", "cfa=rsp+8 ra=[cfa-8]"}};
  EXPECT_EQ(all["files"][0]["mismatches"][3], json({{"name", "cfa_not_back"},
                                                    {"start", hex_of(wrong, "cfa_not_back")},
                                                    {"end", hex_of(wrong, "late_row")},
                                                    {"table", ".eh_frame"},
                                                    {"rows", json::array({row})}}));
  EXPECT_EQ(all["files"][1]["undecided_functions"][1]["address"], hex_of(undecidable, "unknown"));
  EXPECT_EQ(all["files"][1]["uncovered"][0]["name"], "tableless");
  EXPECT_THAT(all["files"][2].value("error", ""), HasSubstr("missing"));
}

TEST(Command, ProgressShowsOnATerminalOnly) {
  const Words long_job(4, is_sanitized ? "/usr/bin/python3" : system_binary("cc1plus"));
  EXPECT_THAT(run_check(long_job, {.terminal = true}).err, ContainsRegex("file [1-4] of 4, function [0-9]+ of [0-9]+"));
  EXPECT_EQ(run_check(long_job).err, "");
}

TEST(Command, NamesCannotSteerATerminalOrBreakJson) {
  const Built library("wrong.S");
  const std::string path = library.folder() / "name\x1b[2J\xff";
  output_of({"objcopy", "--redefine-sym", "late_row=\x1b]0;\a\"\n\xff", library.path(), path});
  const std::string shown = R"(\x1b]0;\x07"\x0a\xff)";
  EXPECT_THAT(run_check({path}).out, AllOf(HasSubstr(shown), Not(HasSubstr("\x1b")), Not(HasSubstr("\xff"))));
  EXPECT_EQ(json::parse(run_check({"--json", path}).out)["files"][0]["mismatches"][4]["name"], shown);
}

}  // namespace
}  // namespace unspool::test
