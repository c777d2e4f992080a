// The verdicts on programs whose tables are known to be right, wrong or beyond judging.

#include <gmock/gmock.h>

#include "audit/check/checked.h"
#include "audit/check/file_checker.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using check::check_file;
using check::FileFindings;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;

const Words faults_of_wrong_s = {
    "one_push cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]",
    "two_pushes cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+24 rbx=[cfa-16] rbp=[cfa-24] ra=[cfa-8]",
    "one_push_left cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+16 rbx=[cfa-16] rbp=[cfa-24] ra=[cfa-8]",
    "in_frame cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+272 ra=[cfa-8]",
    "moved cfa: cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8] | cfa=rsp+48 rbx=[cfa-16] ra=[cfa-8]",
    "at_return cfa: cfa=rsp+32 ra=[cfa-8] | cfa=rsp+8 ra=[cfa-8]",
    "stale cfa: cfa=rsp+16 ra=[cfa-8] | cfa=rsp+8 ra=[cfa-8]",
    "flags_pushed cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+16 ra=[cfa-8]",
    "misplaced rbx: cfa=rsp+16 rbx=[cfa-24] ra=[cfa-8] | cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]",
    "clobbered r12: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+8 r12=undefined ra=[cfa-8]",
    "elsewhere ra: cfa=rsp+16 ra=[cfa-16] | cfa=rsp+16 ra=[cfa-8]",
    "stranger rsi: cfa=rsp+16 rsi=[cfa-16] ra=[cfa-8] | cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]",
    "popped cfa: cfa=rbp+16 rbp=[cfa-16] ra=[cfa-8] | cfa=rsp+8 rbp=[cfa-16] ra=[cfa-8]",
    "second_case cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+16 rbx=[cfa-16] ra=[cfa-8]",
    "returned cfa: cfa=rsp+32 ra=[cfa-8] | cfa=rsp+16 ra=[cfa-8]",
    "early_first_row cfa: cfa=rsp+16 ra=[cfa-8] | cfa=rsp+8 ra=[cfa-8]",
    "cold_part cfa: cfa=rsp+8 ra=[cfa-8] | cfa=rsp+48 ra=[cfa-8]",
};

TEST(Verdicts, EachKindOfFaultHasItsAddressAndBothRules) {
  const Built library("wrong.S");
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings), ElementsAreArray(faults_of_wrong_s));
  EXPECT_EQ(findings.agreeing, 2);
  EXPECT_THAT(library.undecided(findings), IsEmpty());
}

TEST(Verdicts, DebugFrameIsJudgedLikeEhFrame) {
  const TempFolder folder;
  const Built library("wrong.S", {"-include", folder.write("sections.h", ".cfi_sections .debug_frame\n"), "-gz"});
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings, ".debug_frame"), ElementsAreArray(faults_of_wrong_s));
  EXPECT_THAT(library.wrong_rows(findings, ".eh_frame"), IsEmpty());
}

TEST(Verdicts, WhatCannotBeJudgedCostsOneFunctionAndSaysWhy) {
  const Built library("undecidable.S");
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(
      library.undecided(findings),
      ElementsAre("holds_data at constants+1: no path reaches some of its code, which may be data",
                  "has_unknown_instruction at unknown: it has an unknown instruction, or data inside its code",
                  "orphan at orphan: it starts inside a frame, and no path leads there",
                  "jumps_to_saved_context at jumps_to_saved_context: its rows describe another context than its "
                  "caller's",
                  "returns_elsewhere at unbalanced: it returns with a stack that is not as it came",
                  "trusts_its_callee at trusting: a row depends on a value that cannot be followed"));
  EXPECT_EQ(findings.agreeing, 2);
  EXPECT_THAT(library.wrong_rows(findings), IsEmpty());
}

TEST(Verdicts, CodeWithoutATableIsListed) {
  const Built library("undecidable.S");
  const FileFindings findings = check_file(library.path());
  ASSERT_EQ(findings.uncovered.size(), 1);
  EXPECT_EQ(findings.uncovered[0].name, "tableless");
  EXPECT_EQ(findings.uncovered[0].start, library.address_of("tableless"));
  EXPECT_EQ(findings.uncovered[0].end, library.address_of("orphan"));
}

TEST(Verdicts, EdgesThatAreNeverTakenAreNoFaults) {
  const Built library("false_edges.S");
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings), IsEmpty());
  EXPECT_THAT(
      library.undecided(findings),
      ElementsAre("unreached_cold_part at unreached_cold_part: it starts inside a frame, and no path leads there"));
  EXPECT_EQ(findings.agreeing, 11);
}

void expect_right(const std::string& compiler, const Words& flags) {
  SCOPED_TRACE(compiler + " " + testing::PrintToString(flags));
  const Built program("idioms.cc", flags, compiler);
  const FileFindings findings = check_file(program.path());
  EXPECT_THAT(program.undecided(findings), IsEmpty());
  EXPECT_EQ(findings.mismatches.size() + findings.overlaps.size() + findings.damage.size(), 0) << text_of(findings);

  const std::string listing = output_of({"readelf", "--debug-dump=frames", program.path()});
  uint64_t fdes = 0;
  for (size_t at = 0; (at = listing.find(" FDE ", at + 1)) != std::string::npos;) ++fdes;
  EXPECT_EQ(findings.agreeing, fdes);
}

class Compilers : public testing::TestWithParam<const char*> {};

TEST_P(Compilers, WriteTablesThatAgree) {
  for (const char* level : {"-O0", "-O1", "-O2", "-O3"}) {
    expect_right(GetParam(), {level, "-fPIE", "-pie"});
    expect_right(GetParam(), {level, "-fno-PIE", "-no-pie"});
  }
}

TEST_P(Compilers, WriteTablesThatAgreeWhenHardening) {
  expect_right(GetParam(), {"-O2", "-fno-omit-frame-pointer"});
  expect_right(GetParam(), {"-O2", "-fcf-protection", "-fstack-protector-all", "-Wl,-z,lazy,-z,ibtplt"});
  expect_right(GetParam(), {"-O2", "-fstack-clash-protection", "-fuse-ld=gold"});
}

INSTANTIATE_TEST_SUITE_P(Verdicts, Compilers, testing::Values("g++", "clang++"),
                         [](const auto& test) { return test.index == 0 ? "gcc" : "clang"; });

}  // namespace
}  // namespace unspool::test
