#include <elf.h>
#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

std::string own_file(const std::string& name) { return source_path("tests/sources/core/" + name); }

// Innermost first.
std::string path_of(const json& stack) {
  std::string path;
  for (const json& frame : stack["frames"]) path += frame["function"].get<std::string>() + ";";
  return path;
}

class Cores : public testing::Test {
 protected:
  void build(const std::string& option = "-g") const {
    output_of({"gcc", "-O1", "-pthread", "-fno-omit-frame-pointer", option, "-o", program, own_file("planted.c")});
  }

  // In a folder of its own, where the core is the only file.
  std::string dump(Words command, bool by_kernel = true) {
    const std::string place = folder / ("dump" + std::to_string(++dumps_));
    std::filesystem::create_directory(place);
    const bool is_local = contents_of("/proc/sys/kernel/core_pattern").find_first_of("|/@") == std::string::npos;
    const Words before = (by_kernel && is_local) || command[0].starts_with("qemu")
                             ? Words{"sh", "-c", R"sh(ulimit -c "$(ulimit -Hc)"; exec "$@")sh", "sh"}
                             : Words{"gdb", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args"};
    command.insert(command.begin(), before.begin(), before.end());
    const Finished finished = run(command, {.folder = place, .input = "\n"});
    std::string core;
    for (const auto& entry : std::filesystem::directory_iterator(place)) {
      if (core.empty() || entry.path().extension() == ".core") core = entry.path();
    }
    EXPECT_NE(core, "") << finished;
    return core;
  }

  Finished stack(Words words) const {
    words.insert(words.begin(), {tool_path(), "stack"});
    return run(words, {.folder = folder.path()});
  }

  json read(Words words) const {
    words.insert(words.end(), {"--format", "json"});
    const Finished finished = stack(words);
    EXPECT_EQ(finished.status, 0) << finished;
    return json::parse(finished.out);
  }

  void expect_refusal(const Words& words, const std::string& reason) const {
    const Finished finished = stack(words);
    EXPECT_EQ(finished.status, 2) << finished;
    EXPECT_THAT(finished.err, HasSubstr(reason));
  }

  static void expect_crash(const json& core) {
    EXPECT_EQ(core["signal"]["name"], "SIGSEGV");
    EXPECT_EQ(core["signal"]["tid"], core["stacks"][0]["threads"][0]["tid"]);
    EXPECT_THAT(path_of(core["stacks"][0]), testing::StartsWith("fault;approach;crasher;"));
    EXPECT_EQ(core["stacks"][0]["ending"], "complete");
  }

  // The lockers start in order, and each wants the mutex of the next.
  static void expect_deadlock(const json& listing) {
    ASSERT_EQ(listing["deadlocks"].size(), 1) << listing;
    const std::vector<int> cycle = listing["deadlocks"][0]["threads"];
    ASSERT_EQ(cycle.size(), 3);
    std::map<int, int> owners;
    for (const json& group : listing["stacks"]) {
      for (const json& thread : group["threads"]) {
        if (thread["mutex"].is_null()) continue;
        EXPECT_THAT(path_of(group), HasSubstr("locker;"));
        EXPECT_EQ(thread["system_call"], "futex");
        owners[thread["tid"]] = thread["mutex"]["owner"];
      }
    }
    EXPECT_EQ(owners.size(), 4);
    for (size_t i = 0; i < cycle.size(); ++i) EXPECT_EQ(owners[cycle[i]], cycle[(i + 1) % cycle.size()]);
  }

  json read_gcore_of(const std::string& pid) const {
    output_of({"gcore", "-o", folder / "taken", pid});
    return read({folder / ("taken." + pid)});
  }

  TempFolder folder;
  const std::string program = folder / "planted";

 private:
  int dumps_ = 0;
};

TEST_F(Cores, OfTheKernelAndOfGdbHaveThePlantedPathsAndGdbsFrames) {
  build();
  for (const bool by_kernel : {true, false}) {
    const std::string path = dump({program, "crash"}, by_kernel);
    const json core = read({path});
    expect_crash(core);
    EXPECT_EQ(core["signal"]["address"], "0x1234");
    EXPECT_EQ(core["warnings"], json::array());
    EXPECT_THAT(stack({path}).out, ContainsRegex("SIGSEGV at address 0x1234.*\n\n"
                                                 "(Thread [0-9]+ \\(planted\\)  \\(sleeping in p[a-z]+\\)\n){3}  #0 "));
    EXPECT_EQ(read({"--no-merge", path})["stacks"].size(), 5);
    const json counts = json::parse(output_of({"python3", own_file("against_gdb.py"), tool_path(), program, path}));
    EXPECT_EQ(counts["threads"], 5);
    EXPECT_EQ(counts["differing"], 0);
    output_of({"zstd", "-q", path, "-fo", folder / "core.zst"});
    EXPECT_EQ(read({"core.zst"}), core);
  }
}

TEST_F(Cores, NameAMissingOrRebuiltBinaryAndGuessNothing) {
  build();
  const std::string path = dump({program, "crash"});
  std::filesystem::create_directory(folder / "kept");
  std::filesystem::rename(program, folder / "kept/planted");
  for (const std::string reason : {"is missing", "is now of another build"}) {
    const json core = read({path});
    EXPECT_THAT(core["warnings"].dump(), ContainsRegex("planted \\(build id [0-9a-f]+\\) " + reason));
    EXPECT_EQ(core["stacks"][0]["frames"].size(), 1);
    EXPECT_THAT(path_of(core["stacks"][0]), Not(HasSubstr("fault")));
    for (const json& group : core["stacks"]) EXPECT_EQ(group["ending"], "no unwind info");
    build("-DADDRESS=8");
  }
  expect_crash(read({"--sysroot", "kept", path}));
  expect_crash(read({"--debug-dir", "kept", path}));
}

TEST_F(Cores, RejectARebuiltBinaryThatHasNoBuildId) {
  build("-Wl,--build-id=none");
  const std::string path = dump({program, "crash"});
  const json core = read({path});
  expect_crash(core);
  EXPECT_THAT(core["warnings"].dump(), HasSubstr("planted is used unchecked"));
  output_of({"gcc", "-O0", "-pthread", "-Wl,--build-id=none", "-o", program, own_file("planted.c")});
  EXPECT_EQ(read({path})["stacks"][0]["frames"].size(), 1);
}

TEST_F(Cores, ThatAreTruncatedGiveWhatTheyHold) {
  build();
  const std::string whole = contents_of(dump({program, "crash"}));
  Elf64_Phdr notes;
  std::memcpy(&notes, whole.data() + sizeof(Elf64_Ehdr), sizeof notes);
  if (notes.p_offset > whole.size() / 2)
    return expect_refusal({folder.write("cut", whole.substr(0, whole.size() / 2))}, "truncated before the registers");
  const json most = read({folder.write("cut", whole.substr(0, whole.size() - (64 << 10)))});
  expect_crash(most);
  EXPECT_THAT(most["warnings"].dump(), HasSubstr("truncated"));
  EXPECT_EQ(most["stacks"][1]["ending"], "stack cut");
  const json least = read({folder.write("cut", whole.substr(0, notes.p_offset + notes.p_filesz))});
  EXPECT_EQ(path_of(least["stacks"][0]), "fault;");
  expect_refusal({folder.write("cut", whole.substr(0, 100))}, "truncated");
}

TEST_F(Cores, ThatAreNoneAreRefused) {
  expect_refusal({"absent"}, "No such file");
  expect_refusal({folder.write("empty", "")}, "is empty");
  expect_refusal({folder.write("text", "some words")}, "not a core file");
  expect_refusal({"/bin/sh"}, "but not a core");
  expect_refusal({"/dev/null"}, "not a regular file");
  output_of({"zstd", "-q", folder / "text", "-o", folder / "2147483647"});
  expect_refusal({"./2147483647"}, "holds no core");
  expect_refusal({"2147483647"}, "both a number and a file");
  expect_refusal({"--pid", "2147483647"}, "there is no process");
}

TEST_F(Cores, OfOtherArchitecturesHaveThePlantedPath) {
  for (const std::string architecture : {"aarch64", "riscv64"}) {
    output_of({architecture + "-linux-gnu-gcc", "-O1", "-g", "-static", "-o", program, own_file("planted.c"),
               own_file("dump_riscv.c")});
    const std::string path = dump({"qemu-" + architecture, program, "crash", "0"});
    output_of({"python3", own_file("add_file_note.py"), path, program});
    expect_crash(read({path}));
  }
}

TEST_F(Cores, KeepTheirTextFromTheTerminal) {
  build();
  const std::string path = dump({folder.copy(program, "a\033[2J\xff"), "crash"});
  EXPECT_THAT(stack({path}).out, testing::AllOf(HasSubstr("(a\\x1b[2J\\xff)"), Not(HasSubstr("\033"))));
  expect_crash(read({path}));
}

TEST_F(Cores, HaveTheFramesOfRuntimes) {
  const auto expect_path = [&](const Words& command, const std::string& path) {
    const json core = read({dump(command)});
    EXPECT_THAT(core["stacks"].dump(), ContainsRegex(path)) << command[0];
  };
  expect_path({"/usr/bin/python3", "-c", "import os\ndef inner(): os.abort()\ndef outer(): inner()\nouter()"},
              R"("inner".*"outer".*"<module>")");
  expect_path({"node", "-e", "function inner() { process.abort() }\nfunction outer() { inner() }\nouter()"},
              R"("inner".*"outer".*node::Start)");
}

using Hangs = Cores;

TEST_F(Hangs, ACycleOfMutexesIsADeadlockLiveAndInCores) {
  build();
  Process target({program, "deadlock"});
  target.await_output("ready");
  const std::string pid = std::to_string(target.pid());
  expect_deadlock(read({pid}));
  EXPECT_THAT(stack({pid}).out, ContainsRegex("\nDeadlock:\n(- thread [^\n]* holds\n){3}$"));
  const json taken = read_gcore_of(pid);
  expect_deadlock(taken);
  EXPECT_TRUE(taken["signal"].is_null());
  expect_deadlock(read({dump({program, "deadlock"})}));
}

TEST_F(Hangs, AreFoundInAPidNamespace) {
  const Words unshare = {"unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"};
  const auto inside = [&](Words command) {
    command.insert(command.begin(), unshare.begin(), unshare.end());
    return command;
  };
  if (run(inside({"true"})).status != 0) GTEST_SKIP() << "this machine allows no namespaces";
  build();
  Process target(inside({program, "deadlock"}));
  target.await_output("ready");
  const std::string parent = std::to_string(target.pid());
  const std::string pid = std::to_string(std::stoi(output_of({"pgrep", "-P", parent})));
  expect_deadlock(read({pid}));
  expect_deadlock(read_gcore_of(pid));
}

TEST_F(Hangs, WaitsThatCanEndAreNoDeadlock) {
  build();
  for (const std::string mode : {"timed", "lookalike", "busy"}) {
    Process target({program, mode});
    target.await_output("ready");
    for (int round = 0; round < (mode == "busy" ? 5 : 1); ++round)
      EXPECT_EQ(read({std::to_string(target.pid())})["deadlocks"], json::array()) << mode;
    EXPECT_EQ(read({dump({program, mode})})["deadlocks"], json::array()) << mode;
  }
}

}  // namespace
}  // namespace unspool::test
