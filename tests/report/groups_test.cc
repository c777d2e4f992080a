#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/folded.h"
#include "report/reported.h"

namespace unspool::report {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

class Groups : public Reported {
 protected:
  // Of the last thread that was added.
  void set_process(uint32_t pid, const std::string& executable, const std::string& command) {
    Thread& thread = profile().threads.back();
    thread = {pid, thread.tid, thread.name, executable, command};
  }

  std::string folded(Words arguments) const {
    arguments.insert(arguments.end(), {"--format", "folded"});
    return command(arguments).out;
  }

  // What the lines of a tree's first level end in.
  Words first_level(Words arguments = {}) const {
    arguments.insert(arguments.end(), {"--format", "tree"});
    Words names;
    for (const std::string& line : test::split(command(arguments).out, '\n')) {
      if (line.size() > 37 && line.compare(35, 2, "- ") == 0) names.push_back(line.substr(37));
    }
    return names;
  }
};

TEST_F(Groups, NumberedThreadsArePooledInTreesAndProgramsAreNot) {
  size_t count = 20;
  for (const char* name : {"worker-1", "worker-64", "pool-2-thread-1", "pool-2-thread-10", "io7", "io8", "C1 Compiler",
                           "C2 Compiler", "lone-1", "python2", "python3"}) {
    add(count--, name, {"main"});
    set_process(1, name[1] == 'y' ? std::string("/bin/") + name + ".7" : "/bin/app", "");
  }
  record(profile());
  EXPECT_THAT(first_level(), ElementsAre("worker-*", "pool-2-thread-*", "io*", "C1 Compiler", "C2 Compiler", "lone-1",
                                         "python2", "python3"));
  EXPECT_THAT(command({"--format", "svg"}).out, HasSubstr("<title>worker-* (39 samples, 39.0 ms"));
  EXPECT_THAT(first_level({"--by", "thread"}), testing::IsSupersetOf({"worker-1 (1)", "worker-64 (2)"}));
  EXPECT_EQ(folded({"--thread", "pool-2-thread-*"}), "pool-2-thread-10;main 17\npool-2-thread-1;main 18\n");
  EXPECT_EQ(folded({"--thread", "io*"}), "io7;main 16\nio8;main 15\n");
  EXPECT_EQ(folded({"--thread", "worker-64 (2)"}), "worker-64;main 19\n");
}

TEST_F(Groups, EveryWayDividesTheSamplesInEveryFormat) {
  add(5, "python3", {"main", "parse"});
  set_process(10, "/bin/python3", "python3 a.py --password=1");
  add(3, "python3", {"main", {"read", Method::kernel}});
  set_process(11, "/bin/python3", "python3 b.py");
  add(1, "cc1", {"main"});
  set_process(12, "/bin/cc1", "");
  Sample labelled = profile().samples.front();
  builder.add_sample(labelled, std::array{builder.label("tenant", "blue")});
  record(profile());

  EXPECT_EQ(folded({"--by", "process"}),
            "10 python3 a.py --password=1;main;parse 6\n11 python3 b.py;main;read 3\n12 cc1;main 1\n");
  EXPECT_EQ(folded({"--by", "module"}), "[kernel];main;read 3\napp;main 1\napp;main;parse 6\n");
  EXPECT_EQ(folded({"--by", "none"}), "main 1\nmain;parse 6\nmain;read 3\n");
  EXPECT_EQ(folded({"--by", "tenant", "-p", "10,12"}),
            "[no tenant];main 1\n[no tenant];main;parse 5\ntenant=blue;main;parse 1\n");
  EXPECT_EQ(folded({"-p", "11\n12\n"}), folded({"-p", "12", "-p", "11"}));
  EXPECT_THAT(command({"--by", "tennant"}).err, HasSubstr("use --by thread|process|module|none|tenant"));

  EXPECT_THAT(command({"--by", "process"}).out, HasSubstr(R"(
 60.0%  6.00 ms  10 python3 a.py --password=1
 30.0%  3.00 ms  11 python3 b.py
 10.0%  1.00 ms  12 cc1
)"));
  EXPECT_THAT(command({"--by", "process", "--format", "tree", "--function", "main", "-p", "11"}).out, EndsWith(R"(
100.0%  3.00 ms       -           11 python3 b.py
100.0%  3.00 ms       -           main
100.0%  3.00 ms  100.0%  3.00 ms  read
)"));
  const auto json = nlohmann::json::parse(command({"--by", "process", "--format", "json"}).out);
  EXPECT_EQ(json["groups"][1]["weight"], 3'000'000);
  EXPECT_EQ(json["groups"][1]["functions"][0],
            (nlohmann::json{{"name", "read"}, {"module", "[kernel]"}, {"self", 3'000'000}, {"total", 3'000'000}}));
  EXPECT_EQ(json["functions"][2]["name"], "main");
  EXPECT_EQ(json["functions"][2]["total"], 10'000'000);
  for (const char* format : {"callers", "lines", "svg", "html", "firefox", "speedscope"}) {
    EXPECT_THAT(command({"--by", "process", "--format", format}).out, HasSubstr("11 python3 b.py")) << format;
    EXPECT_THAT(command({"--format", format}).out, Not(HasSubstr("password"))) << format;
  }
}

TEST_F(Groups, KernelFramesFoldIntoWhatWasCalled) {
  const auto entered = [](std::vector<Call> kernel) {
    for (Call& call : kernel) call.method = Method::kernel;
    kernel.insert(kernel.begin(), "main");
    return kernel;
  };
  add(1, "app", entered({"entry_SYSCALL_64_after_hwframe", "do_syscall_64", "ksys_read", "vfs_read"}));
  add(2, "app", entered({"entry_SYSCALL_64_after_hwframe", "do_syscall_64", "ksys_read", "asm_exc_page_fault"}));
  add(4, "app", entered({"entry_SYSCALL_64_after_hwframe", "do_syscall_64"}));
  add(8, "app", entered({"asm_exc_page_fault", "handle_mm_fault"}));
  add_wait(16, entered({"el0t_64_sync", "el0_svc", "invoke_syscall", "__arm64_sys_futex", "schedule"}));
  record(profile());
  EXPECT_EQ(folded({"--fold-kernel"}),
            "app;main;__arm64_sys_futex;[off-cpu] 16\napp;main;asm_exc_page_fault 8\n"
            "app;main;entry_SYSCALL_64_after_hwframe 4\napp;main;ksys_read 3\n");
  EXPECT_THAT(folded({"--by", "module", "--off-cpu"}), testing::StartsWith("app;main;"));
  EXPECT_EQ(folded({"--fold-kernel", "--match", "vfs_read"}), "app;main;ksys_read 1\n");
}

TEST_F(Groups, AFilesExtensionPicksItsFormat) {
  add(1, "app", {"main"});
  record(profile());
  for (const auto& [file, format] : {std::pair("a.SVG", "svg"),
                                     {"a.html", "html"},
                                     {"a.json", "json"},
                                     {"a.pb.gz", "pprof"},
                                     {"a.speedscope.json", "speedscope"},
                                     {"a.folded", "folded"},
                                     {"a.txt", "summary"}}) {
    command({"-o", file});
    EXPECT_EQ(test::contents_of(folder / file), command({"--format", format}).out) << file;
  }
  command({"-o", "b.svg", "--format", "folded"});
  EXPECT_EQ(test::contents_of(folder / "b.svg"), "app;main 1\n");
}

// Each name as a terminal has shown it, in a table that is too narrow for some.
TEST_F(Groups, APrintedNameMeansThatFunction) {
  const Words names = {"[unknown]",
                       "app+0x12",
                       "app+0x1234",
                       "f(int)",
                       "ns::f(int)",
                       "operator*(A const&, B*)",
                       "std::vector<int>::operator[](unsigned long)",
                       "main.(*T).handle",
                       "name[abi:cxx11]()",
                       "(anonymous namespace)::main::{lambda()#1}::operator()() const",
                       "<[u8; 4] as core::Hash>::hash",
                       "outer::inner::Table<std::pair<std::string, std::vector<int> > >::insert(std::string const&)",
                       "a_very_long_name_that_has_neither_scopes_nor_any_brackets_to_give_up",
                       "tab\there"};
  for (size_t i = 0; i < names.size(); ++i) add(names.size() - i, "app", {names[i].c_str()});
  record(profile());
  const Words rows = test::split(command({}, {.environment = {"NO_COLOR=1"}, .terminal = true}).err, '\n');
  const Words paths = test::split(folded({"--by", "none"}), '\n');
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& row = rows[rows.size() - names.size() + i];
    const std::string shown = row.substr(42, row.find('\r') - 42);
    const std::string left = folded({"--by", "none", "--match", shown});
    EXPECT_THAT(test::split(left, '\n'), ElementsAre(EndsWith(" " + std::to_string(names.size() - i)))) << shown;
    EXPECT_THAT(command({"--format", "callers", "--function", shown}).out, HasSubstr("then its callers")) << shown;
    EXPECT_EQ(folded({"--by", "none", "--match", paths[i].substr(0, paths[i].rfind(' '))}), paths[i] + "\n");
  }
  EXPECT_THAT(command({"--match", "[jit]"}).err, HasSubstr("leaves none"));
}

}  // namespace
}  // namespace unspool::report
