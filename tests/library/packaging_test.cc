// The library as its users get it: installed, and linked in every way.

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <regex>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSubsetOf;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAreArray;

using Words = std::vector<std::string>;

Words api() {
  return {"unspool_backtrace",
          "unspool_backtrace_from",
          "unspool_capture",
          "unspool_declare_stack",
          "unspool_end_name",
          "unspool_forget_stack",
          "unspool_method_name",
          "unspool_register_eh_frame",
          "unspool_set_caching",
          "unspool_unregister_eh_frame",
          "unspool_walk",
          "unspool_backtrace_thread",
          "unspool_install_crash_handler",
          "unspool_symbolize",
          "unspool_write_backtrace"};
}

Words replaced() {
  return {"backtrace",
          "unw_backtrace",
          "_Unwind_Backtrace",
          "_Unwind_GetCFA",
          "_Unwind_GetDataRelBase",
          "_Unwind_GetGR",
          "_Unwind_GetIP",
          "_Unwind_GetIPInfo",
          "_Unwind_GetLanguageSpecificData",
          "_Unwind_GetRegionStart",
          "_Unwind_GetTextRelBase",
          "__register_frame",
          "__deregister_frame"};
}

std::string installed(const std::string& build) { return build_path("tests/library/" + build); }

// The first group of each match.
Words matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

Words symbols(const std::string& file, const char* table, const char* which) {
  return matches(output_of({"nm", table, which, "--format=just-symbols", file}), "([\\w.]+)(@.*)?\n");
}

class Client : public testing::Test {
 protected:
  std::string build(const std::string& compiler, const Words& options) const {
    Words command = {compiler,
                     "-O2",
                     "-fno-optimize-sibling-calls",
                     "-D_GNU_SOURCE",
                     "-pthread",
                     "-o",
                     folder_ / "client",
                     "-I" + source_path("include"),
                     source_path("tests/library/programs/client.c")};
    command.insert(command.end(), options.begin(), options.end());
    output_of(command);
    return folder_ / "client";
  }

  void expect_right_in_every_form(const std::string& compiler, const std::string& lib) const {
    const std::string shared = lib + "/libunspool.so";
    const std::string execinfo = lib + "/libunspool-execinfo.so";
    EXPECT_EQ(output_of({build(compiler, {shared, "-Wl,-rpath," + lib})}), "right\n");
    EXPECT_EQ(output_of({build(compiler, {lib + "/libunspool.a"})}), "right\n");
    EXPECT_EQ(output_of({build(compiler, {lib + "/libunspool.a", "-static", "-no-pie"})}), "right\n");
    const std::string by_name = build(compiler, {"-DBY_NAME"});
    EXPECT_EQ(output_of({by_name, "unspool_backtrace", shared}), "right\n");
    EXPECT_EQ(output_of({by_name, "unspool_backtrace"}, {.environment = {"LD_PRELOAD=" + shared}}), "right\n");
    EXPECT_EQ(output_of({by_name, "unw_backtrace"}, {.environment = {"LD_PRELOAD=" + execinfo}}), "right\n");
  }

  TempFolder folder_;
};

TEST_F(Client, OnGlibc) { expect_right_in_every_form("gcc", build_path(".")); }
TEST_F(Client, OnGlibcByTheOtherCompiler) { expect_right_in_every_form("clang", installed("other_compiler/lib")); }

TEST_F(Client, OnMusl) {
  EXPECT_THAT(symbols(installed("musl/lib/libunspool.so"), "-D", "-u"), Not(Contains("_dl_find_object")));
  expect_right_in_every_form("musl-gcc", installed("musl/lib"));
}

TEST_F(Client, AsAStaticPie) {
  EXPECT_EQ(output_of({build("gcc", {build_path("libunspool.a"), "-static-pie"})}), "right\n");
}

TEST_F(Client, AsAStaticPieThatUnloadsLibraries) {
  output_of({"gcc", "-O2", "-static-pie", "-o", folder_ / "reloader", "-I" + source_path("include"),
             source_path("tests/library/programs/reloader.c"), build_path("libunspool.a")});
  const std::string twin = build_path("tests/library/programs/libtwin_");
  EXPECT_EQ(output_of({folder_ / "reloader", twin + "24_sha1.so", twin + "56_sha1.so", twin + "24_none.so"}),
            "right\n");
}

TEST_F(Client, GetsOurBacktraceInPlaceOfGlibcs) {
  const std::string execinfo = build_path("libunspool-execinfo.so");
  const std::string unaware = build("gcc", {"-DEXECINFO"});
  EXPECT_EQ(run({unaware}).status, 1);
  EXPECT_EQ(output_of({unaware}, {.environment = {"LD_PRELOAD=" + execinfo}}), "right\n");
  EXPECT_EQ(output_of({build("gcc", {"-DEXECINFO", execinfo, "-Wl,-rpath," + build_path(".")})}), "right\n");
  for (const std::string& lib : {build_path("."), installed("other_compiler/lib")}) {
    const std::string archive = lib + "/libunspool-execinfo.a";
    EXPECT_EQ(output_of({build("gcc", {"-DEXECINFO", archive})}), "right\n");
    EXPECT_EQ(output_of({build("gcc", {"-DEXECINFO", archive, "-static"})}), "right\n");
    EXPECT_EQ(output_of({build("gcc", {archive, lib + "/libunspool.a", "-Wl,-u,backtrace"})}), "right\n");
  }
}

TEST(Symbols, SharedLibrariesNeedOnlyLibcAndGiveOnlyTheApi) {
  for (const std::string& lib : {build_path("."), installed("other_compiler/lib"), installed("musl/lib")}) {
    for (const std::string& file :
         {lib + "/libunspool.so", lib + "/libunspool-execinfo.so", lib + "/libunspool-crash.so"}) {
      const std::string dynamic = output_of({"readelf", "--dynamic", file});
      EXPECT_THAT(matches(dynamic, R"(NEEDED.*\[(.*)\])"), ElementsAre(StartsWith("libc.so"))) << file;
      EXPECT_THAT(dynamic, HasSubstr("NOW"));
    }
    EXPECT_THAT(symbols(lib + "/libunspool.so", "-D", "--defined-only"), UnorderedElementsAreArray(api()));
    EXPECT_THAT(symbols(lib + "/libunspool-execinfo.so", "-D", "--defined-only"),
                UnorderedElementsAreArray(replaced()));
    EXPECT_THAT(symbols(lib + "/libunspool-crash.so", "-D", "--defined-only"),
                UnorderedElementsAreArray({"__asan_default_options", "__sysv_signal", "pthread_create", "sigaction",
                                           "sigaltstack", "signal", "thrd_create"}));
    EXPECT_THAT(symbols(lib + "/libunspool-execinfo.a", "-g", "--defined-only"), UnorderedElementsAreArray(replaced()));
  }
}

TEST(Symbols, OnlySignalSafeFunctionsAreCalled) {
  const Words allowed = {"_dl_find_object", "__errno_location", "getauxval", "pthread_self", "memchr", "memcmp", "bcmp",
                         "memcpy", "memmove", "memset", "sigaction", "__stack_chk_fail",
                         // from the start files
                         "__cxa_finalize", "__gmon_start__", "_ITM_deregisterTMCloneTable",
                         "_ITM_registerTMCloneTable"};
  for (const std::string& lib : {build_path("."), installed("other_compiler/lib")}) {
    const Words called = symbols(lib + "/libunspool.so", "-D", "-u");
    EXPECT_THAT(called, IsSubsetOf(allowed));
    EXPECT_THAT(called, IsSupersetOf({"getauxval"}));
  }
}

TEST(Symbols, TheArchiveKeepsToItsOwnNamesAndHidesAllButTheApi) {
  for (const std::string& lib : {build_path("."), installed("other_compiler/lib")}) {
    const std::string table = output_of({"readelf", "--syms", "--wide", lib + "/libunspool.a"});
    EXPECT_THAT(matches(table, R"((?:GLOBAL|WEAK|UNIQUE) +DEFAULT +\d+ (\S+))"), UnorderedElementsAreArray(api()));
    EXPECT_THAT(matches(table, R"((?:GLOBAL|WEAK|UNIQUE) +HIDDEN +\d+ (\S+))"), Each(HasSubstr("unspool")));
  }
}

TEST(Header, IsStrictC99AndCxx11) {
  const std::string in_c = "#include <unspool/unspool.h>\n";
  const std::string in_cxx =
      "#include <unspool/unspool.hpp>\nint f() { return unspool::walk([](const unspool_frame&) { return true; }); }\n";
  for (const char* compiler : {"gcc", "clang"}) {
    for (const bool is_c : {true, false}) {
      const Finished finished =
          run({compiler, is_c ? "-xc" : "-xc++", is_c ? "-std=c99" : "-std=c++11", "-pedantic", "-Wall", "-Wextra",
               "-Werror", "-fsyntax-only", "-I" + source_path("include"), "-"},
              {.input = is_c ? in_c : in_cxx});
      EXPECT_EQ(finished.status, 0) << finished;
    }
  }
}

// The functions of the program that the example names as it dies.
Words crash_report(const Words& command, const Launch& launch = {}) {
  Words without_core = {"sh", "-c", R"(ulimit -c 0; exec "$@")", "sh"};
  without_core.insert(without_core.end(), command.begin(), command.end());
  const Finished finished = run(without_core, launch);
  EXPECT_EQ(finished.status, -SIGSEGV);
  EXPECT_THAT(finished.err, HasSubstr("/libc.so.6+0x"));
  EXPECT_THAT(finished.err, Not(HasSubstr("[incomplete")));
  return matches(finished.err, R"( (\w+)\+0x\w+ in (?!.*/libc\.so))");
}

TEST(Example, ReportsANullCallAndAnOverflow) {
  const std::string example = build_path("examples/crash_handler");
  EXPECT_THAT(crash_report({example}), ElementsAre("take_step", "main", "_start"));
  EXPECT_THAT(crash_report({example, "overflow"}), IsSupersetOf({"take_step", "take_step", "main", "_start"}));
}

TEST(Installed, IsFoundByCMakeAndPkgConfigAfterAMove) {
  const TempFolder folder;
  std::filesystem::copy(installed("other_compiler"), folder / "prefix", std::filesystem::copy_options::recursive);
  output_of({CMAKE_COMMAND, "-G", "Ninja", "-S", source_path("examples"), "-B", folder / "build",
             "-DCMAKE_C_COMPILER=clang", "-DCMAKE_PREFIX_PATH=" + folder / "prefix"});
  output_of({CMAKE_COMMAND, "--build", folder / "build"});
  const Launch launch = {.environment = {"PKG_CONFIG_PATH=" + folder / "prefix/lib/pkgconfig",
                                         "LD_LIBRARY_PATH=" + folder / "prefix/lib"}};
  output_of({"sh", "-c", R"(clang -fPIE -pie -o "$0" "$1" $(pkg-config --cflags --libs unspool))", folder / "by_hand",
             source_path("examples/crash_handler.c")},
            launch);
  for (const std::string& example : {folder / "build/crash_handler", folder / "by_hand"}) {
    EXPECT_THAT(crash_report({example}, launch), ElementsAre("take_step", "main", "_start"));
    EXPECT_THAT(matches(output_of({"readelf", "-rW", example}), "JUMP_SLOT.*(unspool.*)"), IsEmpty());
  }
}

// The project is in C, has no build type, and can find no package at all.
TEST(Fetched, BuildsOnlyWhatIsLinkedAndInstallsNothing) {
  const TempFolder folder;
  folder.write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.20)
    project(user LANGUAGES C)
    include(FetchContent)
    FetchContent_Declare(unspool SOURCE_DIR ${UNSPOOL})
    FetchContent_MakeAvailable(unspool)
    foreach(kind unspool static)
      add_executable(with_${kind} ${UNSPOOL}/examples/crash_handler.c)
      target_link_libraries(with_${kind} PRIVATE unspool::${kind})
    endforeach())");
  output_of({CMAKE_COMMAND, "-G", "Ninja", "-S", folder.path(), "-B", folder / "build", "-DUNSPOOL=" + source_path(""),
             "-DCMAKE_FIND_ROOT_PATH=" + folder / "nothing", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY",
             "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"});
  output_of({CMAKE_COMMAND, "--build", folder / "build", "--parallel", "1"});
  output_of({CMAKE_COMMAND, "--install", folder / "build", "--prefix", folder / "prefix"});
  EXPECT_FALSE(std::filesystem::exists(folder / "prefix"));
  EXPECT_THAT(output_of({"find", folder / "build", "-name", "libunspool*", "-type", "f"}), Not(HasSubstr("execinfo")));
  for (const std::string& example : {folder / "build/with_unspool", folder / "build/with_static"}) {
    EXPECT_THAT(crash_report({example}), ElementsAre("take_step", "main", "_start"));
    EXPECT_THAT(output_of({"readelf", "--dynamic", example}), Not(HasSubstr("libstdc++")));
  }
}

}  // namespace
}  // namespace unspool::test
