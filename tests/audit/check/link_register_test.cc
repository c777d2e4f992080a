// The verdicts on AArch64 and RISC-V.

#include <gmock/gmock.h>

#include "audit/check/checked.h"
#include "audit/check/file_checker.h"

namespace unspool::test {
namespace {

using check::check_file;
using check::FileFindings;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(AArch64Verdicts, EachKindOfFaultHasItsAddressAndBothRules) {
  const Built library("aarch64.S", {}, "aarch64-linux-gnu-gcc");
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings),
              ElementsAre("link_lost ra: cfa=sp+0 | cfa=sp+0 ra=undefined",
                          "never_returns ra: cfa=sp+0 | cfa=sp+0 ra=undefined", "signed ra: cfa=sp+0 | cfa=sp+0 signed",
                          "authenticated ra: cfa=sp+0 signed | cfa=sp+0",
                          "return_column_too_early ra: cfa=sp+0 ra=x15 | cfa=sp+0",
                          "far_case cfa: cfa=sp+32 x29=[cfa-16] ra=[cfa-8] | cfa=sp+16 x29=[cfa-16] ra=[cfa-8]"));
  EXPECT_THAT(library.undecided(findings),
              ElementsAre(HasSubstr("at in_buffer: its rows describe another"),
                          HasSubstr("at vectors_gone: a row depends"), HasSubstr("at helper_returned: a row depends")));
  EXPECT_EQ(findings.agreeing, 5);
  EXPECT_THAT(text_of(findings), HasSubstr("d50323bf  authenticate ra\n"));
}

TEST(RiscVVerdicts, EachKindOfFaultHasItsAddressAndBothRules) {
  const Built library("riscv64.S", {}, "riscv64-linux-gnu-gcc");
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings),
              ElementsAre("link_lost ra: cfa=sp+0 | cfa=sp+0 ra=undefined", "second_case cfa: cfa=sp+32 | cfa=sp+0"));
  EXPECT_THAT(library.undecided(findings), ElementsAre(HasSubstr("at saved: a row depends")));
  EXPECT_EQ(findings.agreeing, 2);
  EXPECT_THAT(text_of(findings), HasSubstr("8082      return to ra\n"));
}

void expect_idioms_right(const std::string& compiler, const Words& flags) {
  SCOPED_TRACE(compiler + " " + testing::PrintToString(flags));
  const Built program("idioms.cc", flags, compiler);
  const FileFindings findings = check_file(program.path());
  EXPECT_EQ(findings.mismatches.size() + findings.undecided.size(), 0) << text_of(findings);
  EXPECT_GT(findings.agreeing, 14);
}

TEST(AArch64Verdicts, GccWritesTablesThatAgree) {
  expect_idioms_right("aarch64-linux-gnu-g++", {"-O0"});
  expect_idioms_right("aarch64-linux-gnu-g++", {"-O2", "-fomit-frame-pointer", "-fno-PIE", "-no-pie"});
  expect_idioms_right("aarch64-linux-gnu-g++", {"-O2", "-mbranch-protection=standard", "-fstack-clash-protection"});
}

TEST(RiscVVerdicts, GccWritesTablesThatAgree) {
  expect_idioms_right("riscv64-linux-gnu-g++", {"-O0"});
  expect_idioms_right("riscv64-linux-gnu-g++", {"-O2", "-fno-PIE", "-no-pie"});
  expect_idioms_right("riscv64-linux-gnu-g++", {"-O2", "-fno-omit-frame-pointer"});
}

}  // namespace
}  // namespace unspool::test
