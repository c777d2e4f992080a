// `unspool verify` as a command: its findings, its options, the processes that it follows, and bad input.

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "audit/verify/stepping.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string program = stepped_program("gcc_O2_bfd");

Finished verify(const Words& options, const Words& command) { return run(verify_command(options, command)); }

TEST(Verify, ShowsAWrongStackWithItsInstructionItsRowAndTheTruth) {
  const Finished finished = verify({"--from", "main"}, {stepped_program("lying")});
  EXPECT_EQ(finished.status, 1) << finished;
  EXPECT_EQ(Counts(finished.out).wrong, 3);
  EXPECT_THAT(finished.out, AllOf(HasSubstr("liar (lying): 3 wrong, 0 cut, at 3 addresses"), HasSubstr(": xchg %r"),
                                  HasSubstr("row of frame 0: cfa=rsp+32 ra=[cfa-8] (DWARF)"),
                                  ContainsRegex("true stack\n +0 liar [^\n]*\n +> +1 main "),
                                  ContainsRegex("unwound stack \\(complete\\)\n +0 liar [^\n]*\n +> +1 [^m]")));
}

TEST(Verify, KeepsControlCharactersInNamesFromTheTerminal) {
  const TempFolder folder;
  const std::string copy = folder / "a\033[2Jb";
  output_of({"objcopy", "--redefine-sym", "liar=li\033[31mar", stepped_program("lying"), copy});
  const Finished finished = verify({"--from", "main"}, {copy});
  EXPECT_THAT(finished.out, AllOf(HasSubstr("li\\x1b[31mar (a\\x1b[2Jb)"), Not(HasSubstr("\033"))));
}

// __mpn_addmul_1 and __mpn_submul_1 push registers, and their FDEs are empty.
TEST(Verify, FindsGlibcsWrongTablesWhenDwarfIsAlone) {
  const Finished alone = verify({"--from", "print", "--unwind", "dwarf"}, {program, "print"});
  EXPECT_EQ(alone.status, 1) << alone;
  EXPECT_THAT(
      alone.out,
      ContainsRegex("libc.so.6[^\n]*: [0-9]+ wrong, [0-9]+ cut[^\n]*\n[^\n]*\n +row of frame 0: cfa=rsp\\+8 ra"));
  EXPECT_EQ(verify({"--from", "print"}, {program, "print"}).status, 0);
}

TEST(Verify, UsesNoOtherSourceThanTheOneNamed) {
  const Finished by_pointer = verify({"--from", "sort", "--unwind", "fp"}, {stepped_program("gcc_O0_gold"), "sort"});
  EXPECT_EQ(by_pointer.status, 1);
  EXPECT_GT(Counts(by_pointer.out).wrong, 0);  // a prologue hides its caller
  EXPECT_THAT(by_pointer.out,
              AllOf(HasSubstr("by frame pointer"), Not(HasSubstr("by DWARF")), Not(HasSubstr("by code"))));

  const Finished by_code = verify({"--from", "liar", "--steps", "5", "--unwind", "code"}, {stepped_program("lying")});
  EXPECT_EQ(Counts(by_code.out).wrong, 0) << by_code;
  EXPECT_THAT(by_code.out, AllOf(Not(HasSubstr("by DWARF")), Not(HasSubstr("by frame pointer"))));
}

// In a static musl program, sigsetjmp() starts right after the system call that ends a signal.
TEST(Verify, TellsASignalsTrampolineFromTheFunctionAfterIt) {
  const Finished finished = verify({}, {stepped_program("musl")});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out, Not(HasSubstr("The command")));
}

class Following : public testing::TestWithParam<const char*> {};

TEST_P(Following, LeavesNoFault) {
  const Finished finished = verify({"--from", GetParam()}, {program, GetParam()});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out, AllOf(HasSubstr(" 0 excused"), Not(HasSubstr("The command"))));
}

INSTANTIATE_TEST_SUITE_P(, Following, testing::Values("children", "exec_in_thread", "exit_while_busy", "restart"),
                         [](const auto& test) { return test.param; });

TEST(Verify, StepsChildrenAndTheProgramsThatTheyRun) {
  const uint64_t one_program = Counts(verify({}, {program, "sort"}).out).instructions;
  EXPECT_GT(Counts(verify({"--from", "children"}, {program, "children"}).out).instructions, one_program / 2);
}

TEST(Verify, StartsInALibraryThatIsLoadedLater) {
  const Finished finished = verify({"--from", "run_plugin", "--steps", "20"}, {program, "plugins"});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_EQ(Counts(finished.out).instructions, 20);
  EXPECT_THAT(finished.out, HasSubstr("The frames outside run_plugin were compared with the unwinder's own answer"));
}

TEST(Verify, KnowsAFunctionByAnyOfItsNames) {
  EXPECT_EQ(verify({"--from", "workload::guarded", "--steps", "9"}, {stepped_program("throws_gcc")}).status, 0);
  EXPECT_EQ(verify({"--from", "__libc_malloc", "--steps", "9"}, {program, "plugins"}).status, 0);
}

TEST(Verify, ReportsTheCommandsFailureWithoutMakingItAFinding) {
  const Finished finished = verify({"--from", "main"}, {program, "no such workload"});
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_THAT(finished.out, HasSubstr("The command ended with status 134."));
}

bool is_alive(const std::string& pid) {
  std::string status;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), status);
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

Words pids_in(const std::string& output) {
  Words pids(2);
  std::istringstream(output.substr(output.find("pids ") + 5)) >> pids[0] >> pids[1];
  return pids;
}

TEST(Verify, KillsEveryProcessAfterTheLastStep) {
  const Finished finished = verify({"--from", "for_ever", "--steps", "100000"}, {program, "for_ever"});
  EXPECT_EQ(Counts(finished.out).instructions, 100'000);
  EXPECT_THAT(finished.out, HasSubstr("was killed"));
  for (const std::string& pid : pids_in(finished.out)) EXPECT_FALSE(is_alive(pid));
}

TEST(Verify, StillReportsWhenItIsInterrupted) {
  Process verifier(verify_command({"--from", "for_ever"}, {program, "for_ever"}));
  verifier.await_output("pids ");
  verifier.signal(SIGINT);
  const Finished finished = verifier.finish();
  EXPECT_EQ(finished.status, 0) << finished;
  EXPECT_GT(Counts(finished.out).instructions, 0);
  for (const std::string& pid : pids_in(finished.out)) EXPECT_FALSE(is_alive(pid));
}

// The shell outlives the verifier, and cat ends only once every holder of the pipe has.
TEST(Verify, LeavesNothingStoppedWhenItIsKilled) {
  const std::string script = R"(sh -c 'echo $$; exec "$0" verify --from for_ever -- "$1" for_ever' "$0" "$1" |
                                { read -r verifier; read -r pids; kill -KILL "$verifier"; cat; echo "$pids"; })";
  EXPECT_THAT(run({"sh", "-c", script, tool_path(), program}).out, HasSubstr("pids "));
}

// A long PATH keeps the child from its exec while the signals come.
TEST(Verify, IsNotHungByASignalBeforeTheExec) {
  const std::string script = R"(while kill -WINCH 0; do :; done &
                                timeout --foreground 20 env PATH="$(seq -s :/none/ 9000):$PATH" "$0" verify --steps 9 true
                                echo "status $?"; kill $!)";
  EXPECT_THAT(run({"setsid", "--wait", "sh", "-c", script, tool_path()}).out, testing::EndsWith("status 0\n"));
}

void expect_failure(const Finished& finished, const std::string& message) {
  EXPECT_EQ(finished.status, 2) << finished;
  EXPECT_THAT(finished.err, HasSubstr(message));
  EXPECT_EQ(finished.out, "");
}

TEST(Verify, RefusesBadInput) {
  const TempFolder folder;
  expect_failure(run({tool_path(), "verify"}), "give a command");
  expect_failure(verify({}, {"no-such-command"}), "command not found");
  expect_failure(verify({}, {folder.write("text", "not a program")}), "Permission denied");
  expect_failure(verify({"--steps", "0"}, {program}), "not a whole number");
  expect_failure(verify({"--unwind", "guess"}, {program}), "--unwind");
  expect_failure(verify({"--from", "no_such_function"}, {program}), "no function is named no_such_function");
  expect_failure(verify({"--from", "qsort"}, {program}), "never called qsort");
}

TEST(Verify, RefusesA32BitProgram) {
  const TempFolder folder;
  output_of({"gcc", "-m32", "-nostdlib", "-static",
             folder.write("exit.s", ".globl _start\n_start: mov $1, %eax; int $0x80\n"), "-o", folder / "exit"});
  if (run({folder / "exit"}).status != 0) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  expect_failure(verify({}, {folder / "exit"}), "32-bit");
}

}  // namespace
}  // namespace unspool::test
