// The shim in programs that know nothing of it. The truth is what the same program gives with libgcc alone.

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string shim() { return build_path("libunspool-execinfo.so"); }
std::string source_of(const std::string& name) { return source_path("tests/library/programs/" + name); }

class Shim : public testing::Test {
 protected:
  std::string build(Words command, const std::string& name = "program") const {
    command.insert(command.end(), {"-O2", "-fno-optimize-sibling-calls", "-pthread", "-o", folder_ / name});
    output_of(command);
    return folder_ / name;
  }

  // Each stack of a heap profile, as modules and offsets.
  std::set<std::string> stacks_in(const std::string& prefix) const;

  TempFolder folder_;
};

TEST_F(Shim, GivesCallbacksWhatLibgccGivesAndLetsExceptionsPass) {
  const Words compile = {"g++", source_of("unwind_client.cc")};
  const std::string unaware = build(compile);
  const std::string truth = output_of({unaware});
  EXPECT_THAT(truth, testing::AllOf(HasSubstr("caught 7"), HasSubstr("cancelled"), HasSubstr("without a table: cut")));
  const std::string expected = std::regex_replace(truth, std::regex("table: cut"), "table: whole");
  EXPECT_EQ(output_of({unaware}, {.environment = {"LD_PRELOAD=" + shim()}}), expected);
  EXPECT_EQ(output_of({build({"g++", source_of("unwind_client.cc"), build_path("libunspool-execinfo.a")})}), expected);
  for (const char* linking : {"-static", "-static-libgcc"}) {
    const std::string program =
        build({"g++", source_of("unwind_client.cc"), build_path("libunspool-execinfo.a"), linking});
    EXPECT_THAT(output_of({program}), testing::AllOf(HasSubstr("caught 7"), HasSubstr("cancelled"))) << linking;
  }
}

// With the shared libgcc, a private copy of it, and another unwinder.
TEST_F(Shim, LetsExceptionsPassInLibrariesThatAProgramLoads) {
  for (const char* libraries : {"-Wl,--as-needed", "-Wl,--no-as-needed,-lgcc_s"}) {
    const std::string host = build({"gcc", source_of("plugin_host.c"), libraries});
    for (const char* unwinder : {"-shared-libgcc", "-static-libgcc", "-l:libunwind.so.8"}) {
      const std::string plugin = build({"g++", "-shared", "-fPIC", source_of("catcher.cc"), unwinder}, "catcher.so");
      EXPECT_EQ(output_of({host, plugin}, {.environment = {"LD_PRELOAD=" + shim()}}), "7\n7\n7\nexited\n")
          << libraries << " " << unwinder;
    }
  }
}

// libgcc aborts if it is told to forget a table that it never got.
TEST_F(Shim, GivesTablesToALibgccThatIsLoadedLater) {
  const std::string source = folder_.write("late.c", R"(
    #include <pthread.h>
    void __register_frame(void*), __deregister_frame(void*);
    static unsigned table[] = {12, 0, 0x78010001, 16, 20, 20, 0x1000, 0x1234, 16, 0, 0};
    static void* leave(void* result) { pthread_exit(result); }
    int main(void) {
      __register_frame(table);
      pthread_t thread;
      pthread_create(&thread, 0, leave, 0);
      pthread_join(thread, 0);
      __deregister_frame(table);
    })");
  EXPECT_EQ(run({build({"gcc", source, build_path("libunspool-execinfo.a")})}).status, 0);
}

TEST_F(Shim, ReadsTheTablesThatLlvmRegisters) {
  const std::string module = folder_.write("module.ll", R"(
    @format = constant [4 x i8] c"%d\0A\00"
    declare i32 @backtrace(ptr, i32)
    declare i32 @unspool_backtrace(ptr, i32)
    declare i32 @printf(ptr, ...)
    define i32 @inner(ptr %walk) noinline uwtable {
      %pcs = alloca [64 x ptr]
      %count = call i32 %walk(ptr %pcs, i32 64)
      %printed = call i32 (ptr, ...) @printf(ptr @format, i32 %count)
      ret i32 0
    }
    define i32 @main() uwtable {
      %first = call i32 @inner(ptr @backtrace)
      %second = call i32 @inner(ptr @unspool_backtrace)
      ret i32 %second
    })");
  for (const char* kind : {"-jit-kind=mcjit", "-jit-kind=orc"}) {
    const Words command = {"lli-19", kind, module};
    const std::string library = build_path("libunspool.so");
    const int by_glibc = std::stoi(output_of(command, {.environment = {"LD_PRELOAD=" + library}}));
    EXPECT_GE(by_glibc, 6);
    const std::string line = std::to_string(by_glibc) + "\n";
    EXPECT_EQ(output_of(command, {.environment = {"LD_PRELOAD=" + shim() + " " + library}}), line + line) << kind;
  }
}

std::set<std::string> Shim::stacks_in(const std::string& prefix) const {
  std::string text;
  for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
    if (entry.path().filename().string().starts_with(prefix)) text = contents_of(entry.path());
  }
  std::map<uint64_t, std::string, std::greater<>> modules;
  const std::regex mapping(R"(\n(\w+)-\w+ r... 0+ \S+ \d+ +(/\S+))");
  for (std::sregex_iterator match(text.begin(), text.end(), mapping), end; match != end; ++match)
    modules.emplace(std::stoull((*match)[1], nullptr, 16), (*match)[2]);
  std::set<std::string> stacks;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("@ 0x") == std::string::npos) continue;
    std::istringstream addresses(line.substr(line.find('@') + 1));
    std::string stack;
    for (uint64_t address = 0; addresses >> std::hex >> address;) {
      const auto& [start, name] = *modules.lower_bound(address);
      stack += name + "+" + std::to_string(address - start) + " ";
    }
    stacks.insert(stack);
  }
  return stacks;
}

TEST_F(Shim, LeavesHeapProfilesAsTheyAre) {
  const Words work = {"sqlite3", "-init", "/dev/null",
                      ":memory:", "create table t(a); insert into t values(1); select * from t"};
  for (const std::string allocator : {"libjemalloc.so.2", "libtcmalloc.so.4"}) {
    for (const std::string name : {"alone", "shimmed"}) {
      const std::string prefix = folder_ / (allocator + name);
      const Finished finished = run(
          work, {.environment = {
                     "LD_PRELOAD=" + (name == "alone" ? "" : shim() + " ") + allocator, "LD_DEBUG=bindings",
                     "HEAPPROFILE=" + prefix, "TCMALLOC_STACKTRACE_METHOD=libgcc",
                     "MALLOC_CONF=prof:true,lg_prof_sample:0,prof_accum:true,prof_final:true,prof_prefix:" + prefix}});
      ASSERT_EQ(finished.status, 0);
      EXPECT_EQ(finished.err.find("execinfo.so [0]: normal symbol `_Unwind_Backtrace'") != std::string::npos,
                name == "shimmed");
    }
    EXPECT_GT(stacks_in(allocator + "alone").size(), 100U) << allocator;
    EXPECT_EQ(stacks_in(allocator + "shimmed"), stacks_in(allocator + "alone")) << allocator;
  }
}

}  // namespace
}  // namespace unspool::test
