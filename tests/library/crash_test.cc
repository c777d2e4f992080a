// Crash reports, names and the stacks of other threads, with each C library and on each architecture.

#include <gmock/gmock.h>

#include <csignal>
#include <regex>
#include <sstream>

#include "harness/files.h"
#include "harness/process.h"
#include "library/figures.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;
using Words = std::vector<std::string>;

// For each report, the functions of the test's program, each followed by a space. Every line must be well formed.
Words paths_in(const std::string& text) {
  static const std::regex heading(
      R"(unspool: (stack of|SIG\w+ \(\w+\)( at address 0x[0-9a-f]+)? in) thread \d+ \(.*\) of process \d+)");
  static const std::regex frame(R"(  #(\d+) 0x[0-9a-f]{16} (?:\?\?|(\w+)\S*\+0x[0-9a-f]+)(?: in (.+)\+0x[0-9a-f]+)?)"
                                R"(( build-id [0-9a-f]+)?( \[interrupted\])?( \[derived\]| \[guessed\])?)");
  static const std::regex gap(R"(  \.\.\. (\d+) frames left out)");
  Words paths;
  long depth = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::smatch parts;
    if (std::regex_match(line, heading)) {
      paths.emplace_back();
      depth = 0;
    } else if (paths.empty() || line.starts_with("qemu: ") || line.starts_with("  [incomplete: ")) {
      continue;
    } else if (std::regex_match(line, parts, gap)) {
      depth += std::stol(parts[1]);
      paths.back() += "... ";
    } else if (std::regex_match(line, parts, frame)) {
      EXPECT_EQ(std::stol(parts[1]), depth++) << text;
      if (parts[2].matched && parts[3].str().find(".so") == std::string::npos) paths.back() += parts[2].str() + " ";
    } else {
      ADD_FAILURE() << "malformed: " << line;
    }
  }
  return paths;
}

class Platform : public testing::TestWithParam<std::string> {
 protected:
  static bool is_emulated() { return GetParam() != "glibc" && GetParam() != "musl"; }
  static std::string folder() { return build_path("tests/library/" + (GetParam() == "glibc" ? "." : GetParam())); }

  static Finished run_program(const std::string& name, const Words& arguments, const std::string& preload = "") {
    Words command = {"sh", "-c", R"(ulimit -c 0; ulimit -s 2048; exec "$@")", "sh", "env"};
    if (is_emulated()) {
      const std::string machine = GetParam() == "riscv64" ? "riscv64" : "aarch64";
      command.insert(command.end(), {"qemu-" + machine, "-L", "/usr/" + machine + "-linux-gnu"});
      if (machine == "aarch64") command.insert(command.end(), {"-cpu", "max,pauth-impdef=on"});
      command.emplace_back("-E");
    }
    command.insert(command.end(), {"LD_PRELOAD=" + preload, folder() + "/programs/" + name});
    command.insert(command.end(), arguments.begin(), arguments.end());
    return run(command);
  }

  // musl's abort() has no table and never returns, so a walk ends there.
  static std::string path_to_abort() { return GetParam() == "musl" ? "$" : "give_up middle outer main "; }

  static Finished linked(const Words& arguments) { return run_program("crashes", arguments); }

  static Finished preloaded(const Words& arguments) {
    const std::string lib = GetParam() == "glibc" ? build_path(".") : folder() + (is_emulated() ? "/library" : "/lib");
    return run_program("crashes_unaware", arguments, lib + "/libunspool-crash.so");
  }

  static void expect_report(const Finished& finished, int status, const std::string& heading, const std::string& path) {
    EXPECT_EQ(finished.status, status) << finished;
    EXPECT_THAT(finished.err, HasSubstr("unspool: " + heading));
    EXPECT_THAT(paths_in(finished.err), ElementsAre(ContainsRegex("^" + path))) << finished;
  }
};

constexpr const char* bad_store = "SIGSEGV (SEGV_MAPERR) at address 0x18 in thread ";

TEST_P(Platform, ReportsEachKindOfCrash) {
  expect_report(linked({"store"}), -SIGSEGV, bad_store, "store middle outer main ");
  expect_report(linked({"null"}), -SIGSEGV, "SIGSEGV (SEGV_MAPERR) at address 0x0 in", "call middle outer main ");
  expect_report(linked({"bus"}), -SIGBUS, "SIGBUS (BUS_ADRERR) at address 0x", "read_past_file middle outer main ");
  expect_report(linked({"abort"}), -SIGABRT, "SIGABRT (SI_TKILL) in thread", path_to_abort());
  expect_report(linked({"sent"}), -SIGSEGV, "SIGSEGV (SI_TKILL) in thread", "send_signal middle outer main ");
  expect_report(linked({"trap"}), is_emulated() ? -SIGTRAP : -SIGILL, "SIG", "trap middle outer main ");
}

TEST_P(Platform, ReportsACorruptHeap) {
  expect_report(linked({"heap"}), -SIGSEGV, "SIGSEGV", "corrupt_heap middle outer main ");
}

TEST_P(Platform, ReportsBothEndsOfAnOverflowedStack) {
  const std::string calls = R"((call )+\.\.\. (call )+middle outer )";
  expect_report(linked({"overflow"}), -SIGSEGV, "SIGSEGV", calls + "main ");
  expect_report(linked({"overflow", "thread"}), -SIGSEGV, "SIGSEGV", calls + "run_thread ");
  expect_report(preloaded({"overflow"}), -SIGSEGV, "SIGSEGV", calls + "main ");
  expect_report(preloaded({"overflow", "thread"}), -SIGSEGV, "SIGSEGV", calls + "run_thread ");
}

TEST_P(Platform, ReportsThreadsThatCrashTogetherOneAtATime) {
  const Finished fatal = linked({"threads"});
  expect_report(fatal, -SIGSEGV, bad_store, "store middle outer run_thread ");
  EXPECT_THAT(fatal.err, HasSubstr(" (two?lines) "));
  const Finished gathered = linked({"threads", "gathered"});
  EXPECT_EQ(gathered.status, 7);
  EXPECT_THAT(paths_in(gathered.err), AllOf(SizeIs(4), Each(StartsWith("store middle outer run_thread "))));
}

TEST_P(Platform, ReportsOnANearlyFullAlternateStack) {
  expect_report(preloaded({"abort", "cramped"}), -SIGABRT, "SIGABRT", path_to_abort());
}

TEST_P(Platform, PassesTheSignalToAnEarlierHandler) {
  expect_report(linked({"earlier"}), 7, bad_store, "store middle outer main ");
}

TEST_P(Platform, GivesNoDetailsThatTheKernelHasNotGiven) {
  const Finished finished = linked({"put_back"});
  EXPECT_EQ(finished.status, -SIGSEGV);
  EXPECT_THAT(finished.err, HasSubstr("unspool: SIGSEGV in thread "));
}

TEST_P(Platform, IsHarmlessWithAClosedPipeOrAReusedDescriptor) {
  EXPECT_EQ(linked({"closed_pipe"}).status, -SIGSEGV);
  EXPECT_EQ(linked({"closed_pipe", "earlier"}).status, 7);
  const Finished reused = linked({"reused"});
  EXPECT_EQ(reused.status, -SIGSEGV);
  EXPECT_THAT(reused.out + reused.err, Not(HasSubstr("unspool")));
}

TEST_P(Platform, PreloadStandsInOnlyForTheDefaultAction) {
  const Finished handled = preloaded({"handled", "survive"});
  EXPECT_EQ(handled.status, 0);
  EXPECT_EQ(handled.err, "");
  expect_report(preloaded({"handled", "restored"}), -SIGSEGV, bad_store, "store middle outer main ");
}

TEST_P(Platform, WritesABacktraceWithinItsBoundOnStack) {
  const Finished finished = run_program("named_stacks", {"write"});
  expect_report(finished, 0, "stack of thread ", "write_painted main ");
  EXPECT_THAT(finished.err, ContainsRegex("\n  #0 0x[0-9a-f]+ write_painted"));
  EXPECT_THAT(figures_in(finished.out)["stack_bytes"], AllOf(Gt(256), Le(is_emulated() ? 3584 : 3072)));
}

TEST_P(Platform, ReturnsErrorsAndGivesAnotherThreadsStack) {
  for (const char* check : {"errors", "thread"}) {
    const Finished finished = run_program("named_stacks", {check});
    EXPECT_EQ(finished.status, 0) << finished;
  }
}

INSTANTIATE_TEST_SUITE_P(Crash, Platform, testing::Values("glibc", "musl", "aarch64_protected", "riscv64"),
                         [](const auto& platform) { return platform.param; });

std::string program(const std::string& name) { return build_path("tests/library/programs/" + name); }

TEST(Crash, EndsWithTheRegistersAndSiginfoOfTheFault) {
  for (const char* kind : {"store", "null", "abort", "trap"}) {
    const Finished finished = run({program("crashes"), kind, "traced"});
    EXPECT_EQ(finished.status, 0) << kind << finished;
  }
}

// The kernel discards the signals that such a process sends itself, and ends it for those that it forces.
TEST(Crash, KeepsTheFateOfANamespacesFirstProcess) {
  if (run({"unshare", "-rpf", "true"}).status != 0) GTEST_SKIP() << "no pid namespace can be made";
  const TempFolder folder;
  output_of({"gcc", "-xc", "-", "-o", folder / "init"}, {.input = R"(#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
static void* send(void* unused) { return raise(SIGBUS), unused; }
int main(int argc, char** argv) {
  struct sock_filter code[] = {{BPF_LD | BPF_W | BPF_ABS}, {BPF_JMP | BPF_JEQ, 0, 1, SYS_getppid},
                               {BPF_RET, 0, 0, SECCOMP_RET_TRAP}, {BPF_RET, 0, 0, SECCOMP_RET_ALLOW}};
  pthread_t thread;
  switch (argv[1][0]) {
    case 'a': abort();
    case 'i': __builtin_trap();
#ifdef __x86_64__
    case 'b': __asm__("int3"); break;
#else
    case 'b': __builtin_trap();
#endif
    case 'f': prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}); getppid(); break;
    case 's': send(NULL); pthread_create(&thread, NULL, send, NULL); pthread_join(thread, NULL);
  }
  return 42;
})"});
  const auto as_init = [&](const char* kind, const std::string& preload) {
    return run({"sh", "-c", R"(ulimit -c 0; unshare -rpf "$@"; exit)", "sh", "env", "LD_PRELOAD=" + preload,
                folder / "init", kind},
               {.timeout = std::chrono::seconds(15)});
  };
  for (const char* kind : {"abort", "illegal", "breakpoint", "filtered", "sent"}) {
    const Finished finished = as_init(kind, build_path("libunspool-crash.so"));
    EXPECT_EQ(finished.status, as_init(kind, "").status) << kind << finished;
    EXPECT_THAT(finished.err, HasSubstr("unspool: SIG")) << kind;
  }
  EXPECT_THAT(paths_in(as_init("sent", build_path("libunspool-crash.so")).err), SizeIs(2));
}

TEST(Crash, NamesNothingFromAFileThatWasReplaced) {
  for (const std::string id : {"0x0123456789abcdef", "none"}) {
    const TempFolder folder;
    for (const std::string name : {"planted", "impostor"}) {
      output_of({"gcc", "-shared", "-xc", "-", "-o", folder / name,
                 "-Wl,--build-id=" + (name == "planted" || id == "none" ? id : "sha1")},
                {.input = "void " + name + "(void) {}"});
    }
    const std::string listing = output_of({"nm", folder / "planted"});
    std::istringstream found(output_of({program("named_stacks"), "replaced", folder / "planted", folder / "impostor"}));
    std::string offset;
    std::string build_id;
    found >> offset >> build_id;
    EXPECT_THAT(listing, HasSubstr("0" + offset + " T planted"));
    EXPECT_EQ(build_id, id == "none" ? "" : id.substr(2));
  }
}

TEST(Crash, PreloadLeavesAFaultToAddressSanitizer) {
  const TempFolder folder;
  output_of({"gcc", "-fsanitize=address", "-xc", "-", "-o", folder / "sanitized"},
            {.input = "int main(void) { return *(volatile int*)24; }"});
  const Finished finished =
      run({"setarch", "-R", folder / "sanitized"},
          {.environment = {"LD_PRELOAD=" + build_path("libunspool-crash.so"), "ASAN_OPTIONS=symbolize=0"}});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("AddressSanitizer: SEGV"), Not(HasSubstr("unspool: "))));
}

}  // namespace
}  // namespace unspool::test
