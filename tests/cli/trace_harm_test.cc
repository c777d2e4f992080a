// A traced program is not attached to while it runs, and does not depend on its tracer. See churn() in
// tests/programs/call_shapes.c, which fails if a wait is interrupted or it finds itself attached.

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/syscall.h>

#include <csignal>

#include "cli/trace_fixture.h"

namespace unspool::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Churning : public TraceFixture {
 protected:
  using TraceFixture::TraceFixture;

  Process start() const { return recorder_.start({"-f", "descend", "--", program_, "churns", library_}); }

  // The tracer may be stopped or dead, so the output is read by a process that outlives it.
  Words beside_tracer() const {
    Words words = {"sh", "-c", R"(exec 3<&0; { "$@" <&3 & echo $! >tracer; } | cat)", "sh"};
    for (const std::string& word : recorder_.command({"-f", "descend", "--", program_, "churns", library_}))
      words.push_back(word);
    return words;
  }

  pid_t tracer() const { return std::stoi(output_of({"cat", recorder_.folder() / "tracer"})); }

  static void await_round(Process& process, int round) {
    process.await_output("round " + std::to_string(round) + "\n");
  }

  const std::string program_ = recorder_.install("call_shapes");
  const std::string library_ = recorder_.install("plt_library.so");
};

using TracedProgram = OnEitherEngine<Churning>;

TEST_P(TracedProgram, IsNeitherAttachedNorInterruptedAndHasEveryCallCounted) {
  Process tracer = start();
  await_round(tracer, 20);
  const Finished finished = tracer.finish();
  ASSERT_EQ(finished.status, 0) << finished;
  const int calls = 4 * (static_cast<int>(std::ranges::count(finished.out, '\n')) - 1);
  EXPECT_THAT(totals(), ElementsAre(Pair("descend", Pair(calls, calls)))) << finished;
}

// The program is held for much of each round, so some of the stops come in the middle of a hold.
TEST_P(TracedProgram, RunsOnWhileTheTracerIsStopped) {
  Process shell(beside_tracer(), recorder_.launch());
  await_round(shell, 1);
  for (int stop = 0; stop < 8; ++stop) {
    usleep(stop * 3000);
    kill(tracer(), SIGSTOP);
    await_round(shell, 10 * (stop + 1));
    kill(tracer(), SIGCONT);
  }
  const Finished finished = shell.finish();
  EXPECT_THAT(finished.out, HasSubstr("finished"));
  EXPECT_THAT(finished.err, HasSubstr("probed late"));
}

TEST_P(TracedProgram, RunsOnWhenTheTracerIsKilled) {
  for (int moment = 0; moment < 6; ++moment) {
    Process shell(beside_tracer(), recorder_.launch());
    await_round(shell, 1);
    usleep(moment * 3000);
    pollfd exit = {static_cast<int>(syscall(SYS_pidfd_open, tracer(), 0)), POLLIN, 0};
    if (moment % 2 == 1) kill(tracer(), SIGSTOP);
    kill(tracer(), SIGKILL);
    await_round(shell, 10);
    EXPECT_THAT(shell.finish().out, HasSubstr("finished"));
    // The tracer holds its claim on the recording while the kernel removes its probes.
    EXPECT_EQ(poll(&exit, 1, 60'000), 1);
    close(exit.fd);
  }
}

// LeakSanitizer attaches to its own process as that ends.
TEST_P(TracedProgram, CanHaveASanitizer) {
  for (const char* program : {"call_shapes_leak", "call_shapes_address"}) {
    const Finished finished = trace({"-f", "descend"}, {recorder_.install(program), "recurses", "5", "8", "0"});
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_THAT(totals(), ElementsAre(Pair("descend", Pair(5, 5)))) << finished;
  }
}

TEST_P(TracedProgram, CanBeAttachedToByADebugger) {
  const std::string server = recorder_.install("traced");
  Process tracer = recorder_.start({"-f", "work", "--", "sh", "-c", R"(echo $$ >pid; exec "$0" serves)", server});
  tracer.send("10\n");
  tracer.await_output("\n1 ");
  const std::string pid = std::to_string(std::stoi(output_of({"cat", recorder_.folder() / "pid"})));
  EXPECT_THAT(run({"gdb", "-nx", "-batch", "-p", pid, "-ex", "bt"}).out, HasSubstr("serves"));
  tracer.send("10\n");
  EXPECT_EQ(tracer.finish().status, 0);
  EXPECT_THAT(totals(), ElementsAre(Pair("work", Pair(20, 20))));
}

// gdb must hear from the loader, to set a breakpoint in a library.
TEST_P(TracedProgram, CanBeRunByADebugger) {
  const Finished finished = trace(
      {"-f", "work"}, {"gdb", "-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "break library_function",
                       "-ex", "run", "-ex", "bt", "--args", recorder_.install("traced"), "loads", library_});
  EXPECT_THAT(finished.out, HasSubstr("in loads")) << finished;
}

// The loader runs a library's constructors before those of the libraries that are preloaded.
TEST_P(TracedProgram, HasTheCallsOfItsLibrariesConstructorsCounted) {
  recorder_.folder().write("early.c", R"(
    __attribute__((noipa)) int early(void) { return 0; }
    __attribute__((constructor)) static void start(void) { early(); })");
  recorder_.folder().write("main.c", "int early(void); int main(void) { return early(); }");
  output_of({"sh", "-ec", "gcc -shared -fPIC early.c -o early.so; gcc main.c ./early.so -o main"}, recorder_.launch());
  const Finished finished = trace({"-f", "early"}, {"./main"});
  EXPECT_THAT(totals(), ElementsAre(Pair("early", Pair(2, 2)))) << finished;
}

TEST_P(TracedProgram, HasTheCallsOfVforkedChildrenCounted) {
  const Finished finished = trace({"-f", "descend"}, {program_, "vforks"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(totals(), ElementsAre(Pair("descend", Pair(5, 5)))) << finished;
}

TEST_P(TracedProgram, ShowsOnlyItsOwnFrames) {
  const Finished finished = trace({"-f", "libc:usleep"}, {program_, "recurses", "1", "8", "0"});
  EXPECT_THAT(paths({"main"}), ElementsAre(Pair("main;descend;usleep", 1))) << finished;
}

INSTANTIATE_ON_EITHER_ENGINE(TracedProgram);

}  // namespace
}  // namespace unspool::test
