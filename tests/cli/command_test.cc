// What a user sees of the command: its files, streams and exit status, and how it fails.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "cli/call_paths.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

Words files_in(const TempFolder& folder) {
  Words names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
    names.push_back(entry.path().filename());
  }
  return names;
}

class Record : public testing::Test {
 protected:
  Recorder recorder;
  const std::string chain = program_path("chain");
};

TEST_F(Record, LeavesARecordingAPageAndASummary) {
  const Finished finished = recorder.run({"--", chain});
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, AllOf(HasSubstr("spin"), HasSubstr("complete"), HasSubstr("unspool.html")));
  EXPECT_THAT(files_in(recorder.folder()), UnorderedElementsAre("unspool.db", "unspool.html"));
  EXPECT_THAT(contents_of(recorder.folder() / "unspool.html"), HasSubstr("</html>"));
  EXPECT_EQ(output_of({"sqlite3", recorder.folder() / "unspool.db", "PRAGMA integrity_check"}), "ok\n");
}

TEST_F(Record, TotalsAgreeWithTheStacks) {
  const Recording recording =
      recorder.record({"--", "sh", "-c", chain + "; " + program_path("depths") + " bottomless"});
  uint64_t complete = 0;
  uint64_t incomplete = 0;
  for (const FoldedStack& stack : recording.stacks) (stack.incomplete.empty() ? complete : incomplete) += stack.count;
  EXPECT_GT(complete, 0U);
  EXPECT_GT(incomplete, 0U);
  EXPECT_EQ(recording.complete, complete);
  EXPECT_EQ(recording.samples, complete + incomplete);
}

TEST_F(Record, PutsThePageBesideTheNamedRecording) {
  ASSERT_EQ(recorder.run({"-o", "other.db", "--", chain}).status, 0);
  EXPECT_THAT(files_in(recorder.folder()), UnorderedElementsAre("other.db", "other.html"));
  EXPECT_TRUE(shows_exactly(recorder.read("other.db"), {chain_path("chain")}));
}

TEST_F(Record, ReplacesAnEarlierRecording) {
  recorder.record({"--", program_path("bfd_static")});
  const Recording recording = recorder.record({"--", chain});
  EXPECT_TRUE(shows_exactly(recording, {chain_path("chain")}));
}

TEST_F(Record, NamesOutliveTheProgram) {
  const std::string program = recorder.install("chain");
  ASSERT_EQ(recorder.run({"--", program}).status, 0);
  fs::remove(program);
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_F(Record, PassesOnTheExitStatus) {
  EXPECT_EQ(recorder.run({"--", "sh", "-c", "exit 42"}).status, 42);
  EXPECT_EQ(recorder.run({"--", "sh", "-c", "kill -TERM $$"}).status, 128 + SIGTERM);
  EXPECT_EQ(recorder.run({"--", "sh", "-c", chain + "; kill -KILL $$"}).status, 128 + SIGKILL);
  EXPECT_GT(samples_under(recorder.read(), from_main + ";outer;middle;spin"), 0U);
}

TEST_F(Record, LeavesTheArgumentsAlone) {
  const Finished finished =
      recorder.run({"--", "printf", "<%s>", "-o", "--help", "", "two words", "{}", "[a,b]", "--", "report", "'\"\\"});
  EXPECT_EQ(finished.out, "<-o><--help><><two words><{}><[a,b]><--><report><'\"\\>") << finished;
}

TEST_F(Record, LeavesTheStreamsAlone) {
  const std::string bytes = contents_of(program_path("bfd_static"));
  recorder.launch().input = bytes;
  const Finished finished = recorder.run({"--", "sh", "-c", "echo complaint >&2; cat"});
  EXPECT_TRUE(finished.out == bytes);
  EXPECT_THAT(finished.err, HasSubstr("complaint\n"));
}

TEST_F(Record, LeavesTheEnvironmentSignalsLimitsAndDescriptorsAlone) {
  for (const Words& probe : {Words{"env"}, Words{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"},
                             Words{"cat", "/proc/self/limits"}, Words{"ls", "/proc/self/fd"}}) {
    Words arguments = probe;
    arguments.insert(arguments.begin(), "--");
    EXPECT_EQ(recorder.run(arguments).out, output_of(probe, recorder.launch()));
  }
}

TEST_F(Record, CtrlCEndsTheCommandAndKeepsTheProfile) {
  recorder.launch().terminal = true;
  Process process = recorder.start({"--", chain, "endless"});
  process.await_output("done 1");
  process.send("\x03");
  const Finished finished = process.finish();
  EXPECT_EQ(finished.status, 128 + SIGINT) << finished;
  EXPECT_THAT(finished.err, HasSubstr("spin"));
  EXPECT_THAT(files_in(recorder.folder()), UnorderedElementsAre("unspool.db", "unspool.html"));
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

TEST_F(Record, SamplesSurviveAKill) {
  Process process = recorder.start({"--", chain, "endless"});
  recorder.await_samples(process);
  process.signal(SIGKILL);
  ASSERT_EQ(process.finish().status, -SIGKILL);
  EXPECT_GT(recorder.read().complete, 0U);
}

TEST_F(Record, ShowsAStatusLineOnATerminal) {
  Process target({chain, "endless"});
  target.await_output("ready");
  recorder.launch().terminal = true;
  Process process = recorder.start({"-p", std::to_string(target.pid())});
  process.await_output("samples");  // the summary cannot come before Ctrl-C
  recorder.await_samples(process);
  process.send("\x03");
  EXPECT_THAT(process.finish().err, ContainsRegex("\r[^\n]*samples"));
}

TEST_F(Record, ShowsNoStatusLineOrColourOnAPipe) {
  Process target({chain, "endless"});
  target.await_output("ready");
  const Finished finished = recorder.run({"-p", std::to_string(target.pid()), "-d", "1.5s"});
  EXPECT_THAT(finished.err, AllOf(HasSubstr("samples"), Not(HasSubstr("\r")), Not(HasSubstr("\x1b"))));
}

// A second of CPU at this rate is far more than any ring holds. The kernel reports the loss with the next sample.
TEST_F(Record, CountsAndShowsLostSamples) {
  Process process = recorder.start({"-F", "9999", "--", chain, "stepped"});
  process.await_output("ready");
  process.signal(SIGSTOP);
  process.send("\n\n\n\n\n");
  process.await_output("done 5");
  process.signal(SIGCONT);
  process.send("\n\n");
  const Finished finished = process.finish();
  const Recording recording = recorder.read();
  EXPECT_GT(recording.lost, 0U);
  EXPECT_THAT(finished.err, HasSubstr("lost"));
  EXPECT_TRUE(shows_exactly(recording, {chain_path("chain")}));
}

TEST_F(Record, PrintsItsOwnCostsOnRequest) {
  const std::string errors = recorder.run({"--stats", "--", chain}).err;
  for (const std::string figure : {"unwind_ns_per_sample", "recorder_cpu_ms", "target_cpu_ms", "peak_rss_kb"}) {
    EXPECT_THAT(errors, ContainsRegex("\nstats: " + figure + " [0-9]+\n"));
  }
}

// Each failure must come before the target starts, and leave an earlier recording as it was.
class BadInput : public Record {
 protected:
  void expect_failure(const Words& command, const testing::Matcher<std::string>& cause) {
    ASSERT_EQ(recorder.run({"--", "true"}).status, 0);
    const std::string earlier = contents_of(recorder.folder() / "unspool.db");
    const Finished finished = run(command, recorder.launch());
    EXPECT_EQ(finished.status, 2);
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, AllOf(StartsWith("unspool: "), cause));
    EXPECT_THAT(files_in(recorder.folder()), UnorderedElementsAre("unspool.db", "unspool.html"));
    EXPECT_TRUE(contents_of(recorder.folder() / "unspool.db") == earlier);
  }

  Words marking_its_start(Words options) const {
    options.insert(options.end(), {"--", "touch", "started"});
    return recorder.command(options);
  }

  Words refused_with(int error) const {
    Words command = marking_its_start({});
    command.insert(command.begin(), {program_path("refuse_perf"), std::to_string(error)});
    return command;
  }

  TempFolder elsewhere;
};

TEST_F(BadInput, NoTarget) { expect_failure(recorder.command({}), HasSubstr("-p")); }

TEST_F(BadInput, TwoTargets) { expect_failure(marking_its_start({"-p", std::to_string(getpid())}), HasSubstr("-p")); }

TEST_F(BadInput, MissingCommand) {
  expect_failure(recorder.command({"--", "no-such-command"}), HasSubstr("no-such-command"));
  expect_failure(recorder.command({"--", "./no-such-file"}), HasSubstr("./no-such-file"));
}

TEST_F(BadInput, CommandThatIsNotExecutable) {
  const std::string file = elsewhere.write("notes.txt", "text\n");
  expect_failure(recorder.command({"--", file}), HasSubstr(file));
}

// Only execve itself finds this out.
TEST_F(BadInput, CommandWhoseInterpreterIsMissing) {
  const std::string script = elsewhere.write("script", "#!/no/such/shell\n");
  fs::permissions(script, fs::perms::owner_all);
  expect_failure(recorder.command({"--", script}), HasSubstr(script));
}

TEST_F(BadInput, MissingPid) {
  const std::string beyond_pid_max = "4194304";
  expect_failure(recorder.command({"-p", beyond_pid_max}), HasSubstr(beyond_pid_max));
}

TEST_F(BadInput, OutputInAMissingFolder) {
  expect_failure(marking_its_start({"-o", "missing/x.db"}), HasSubstr("missing/x.db"));
}

TEST_F(BadInput, OutputThatIsAFolder) {
  expect_failure(marking_its_start({"-o", elsewhere.path()}), HasSubstr(elsewhere.path()));
}

TEST_F(BadInput, PageThatCannotBeWritten) {
  fs::create_symlink(elsewhere / "x.db", elsewhere / std::string(253, 'x'));
  elsewhere.write("x.db", "");
  expect_failure(marking_its_start({"-o", elsewhere / std::string(253, 'x')}), HasSubstr("x.html"));
}

TEST_F(BadInput, OutputWithoutPermission) {
  const Recorder ordinary(User::ordinary);
  fs::permissions(elsewhere.path(), fs::perms(0555));
  const Finished finished = ordinary.run({"-o", elsewhere / "x.db", "--", "echo", "started"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, AllOf(HasSubstr("x.db"), ContainsRegex("[Pp]ermission denied")));
}

TEST_F(BadInput, MalformedOptions) {
  expect_failure(marking_its_start({"-F", "0"}), HasSubstr("'0'"));
  expect_failure(marking_its_start({"-d", "soon"}), HasSubstr("'soon'"));
  expect_failure(marking_its_start({"--no-such-option"}), HasSubstr("--no-such-option"));
}

TEST_F(BadInput, KernelThatRefuses) {
  const auto cure = ContainsRegex("seccomp|perf_event_paranoid|CAP_PERFMON");
  expect_failure(refused_with(EPERM), AllOf(HasSubstr("perf_event"), cure));
  expect_failure(refused_with(EACCES), AllOf(HasSubstr("perf_event"), cure));
  expect_failure(refused_with(ENOSYS), HasSubstr("perf_event"));
}

TEST(Tool, HelpHasExamples) {
  const std::string help = output_of({tool_path(), "--help"});
  EXPECT_THAT(help, HasSubstr("Examples:"));
  for (const std::string subcommand : {"record", "report", "tables"}) {
    EXPECT_THAT(help, HasSubstr("\n  " + subcommand + " "));
    EXPECT_THAT(output_of({tool_path(), subcommand, "--help"}), HasSubstr("Examples:\n  unspool " + subcommand));
  }
}

TEST(Tool, WithoutASubcommandFailsWithTheHelp) {
  const Finished finished = run({tool_path()});
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, HasSubstr("Examples:"));
}

TEST(Tool, SuggestsTheSubcommandThatWasMeant) {
  const Finished misspelt = run({tool_path(), "reprot", "--format", "json"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_EQ(misspelt.err, "unspool: 'reprot' is not a subcommand; did you mean 'report'?\n");
  EXPECT_THAT(run({tool_path(), "./program"}).err, AllOf(HasSubstr("'record --'"), Not(HasSubstr("did you mean"))));
}

TEST(Tool, Version) { EXPECT_EQ(output_of({tool_path(), "--version"}), "unspool " UNSPOOL_VERSION "\n"); }

TEST(Tool, InstalledCopyWorks) {
  const TempFolder prefix;
  output_of({CMAKE_COMMAND, "--install", build_path(""), "--prefix", prefix.path()});
  Recorder recorder;
  Words command = recorder.command({"--", program_path("chain")});
  command[0] = prefix / "bin/unspool";
  output_of(command, recorder.launch());
  EXPECT_TRUE(shows_exactly(recorder.read(), {chain_path("chain")}));
}

}  // namespace
}  // namespace unspool::test
