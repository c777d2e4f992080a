// Lines and inlined calls, against the known path of programs/ and against llvm-symbolizer.

#include <nlohmann/json.hpp>

#include <random>

#include "harness/server.h"
#include "harness/system_binaries.h"
#include "symbols/symbolizer.h"
#include "symbols/workshop.h"

namespace unspool::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

void expect_llvm_agrees(const std::vector<std::string>& files, int least_inlined) {
  std::vector<std::string> command = {source_path("tests/symbols/against_llvm.py"), tool_path(), "5000"};
  command.insert(command.end(), files.begin(), files.end());
  const nlohmann::json result = nlohmann::json::parse(output_of(command, {.environment = {"DEBUGINFOD_URLS="}}));
  EXPECT_EQ(result.at("agree"), result.at("addresses")) << result;
  EXPECT_GE(result.at("inlined"), least_inlined);
}

struct Build {
  const char* name;
  const char* compiler;
  const char* afterwards = nullptr;  // LLVM reads the program as it was before
};

void PrintTo(const Build& build, std::ostream* stream) { *stream << build.name; }

class Built : public Workshop, public testing::WithParamInterface<Build> {};

TEST_P(Built, HasItsInlinedCallsAndLinesEvenOnceItIsGone) {
  build(GetParam().compiler);
  shell(std::string("cp app plain; ") + (GetParam().afterwards != nullptr ? GetParam().afterwards : ""));
  EXPECT_THAT(record(), IsEmpty());
  expect_llvm_agrees({folder_ / "app", folder_ / "plain"}, 10);
  shell("rm app plain");
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  EXPECT_EQ(
      shell("sqlite3 unspool.db \"SELECT DISTINCT path, functions.line FROM places JOIN files ON files.id = places.file"
            " JOIN functions ON functions.id = function WHERE name = 'inner' AND places.line = 3\"")
          .out,
      folder_ / "work.c|1\n");
}

INSTANTIATE_TEST_SUITE_P(
    , Built,
    testing::Values(Build{"Gcc4", "gcc -gdwarf-4"}, Build{"Gcc5", "gcc -gdwarf-5 -no-pie"},
                    Build{"Clang4", "clang -gdwarf-4"}, Build{"Clang5", "clang -gdwarf-5 -fuse-ld=lld"},
                    Build{"Zlib", "gcc -g -gz"},
                    Build{"OldZlib", "gcc -g", "objcopy --compress-debug-sections=zlib-gnu app"},
                    Build{"Zstd", "gcc -g", "objcopy --compress-debug-sections=zstd app"},
                    Build{"GccLto", "gcc -g -flto"}, Build{"ClangLto", "clang -g -flto=thin -fuse-ld=lld"},
                    Build{"GccSplit4", "gcc -gdwarf-4 -gsplit-dwarf"},
                    Build{"GccSplit5", "gcc -gdwarf-5 -gsplit-dwarf"},
                    Build{"ClangSplit", "clang -g -gsplit-dwarf -O2 -c main.c work.c; clang main.o work.o -o app #"},
                    Build{"GnuPackage", "gcc -gdwarf-4 -gsplit-dwarf", "dwp -e app; cp app.dwp plain.dwp; rm *.dwo"},
                    Build{"LlvmPackage", "clang -g -gsplit-dwarf -O2 -c main.c work.c; clang main.o work.o -o app #",
                          "llvm-dwp-19 -e app -o app.dwp; cp app.dwp plain.dwp; rm *.dwo"},
                    Build{"Dwz", "gcc -g", "cp app twin; dwz -m common app twin; readelf -S app | grep altlink"},
                    Build{"Dwz5", "gcc -g", "cp app twin; dwz -5 -m common app twin; readelf -S app | grep debug_sup"}),
    [](const auto& test) { return test.param.name; });

TEST(Libc, HasTheFramesThatLlvmGives) {
  const std::string libc = system_binary("libc.so.6");
  const std::string id = binary::ElfFile::open({nullptr, libc}).value().build_id();
  const std::string debug_file = "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  if (!binary::ElfFile::open({nullptr, debug_file})) GTEST_SKIP() << "libc6-dbg is not installed";
  expect_llvm_agrees({libc, debug_file}, 500);
}

TEST(Libtsan, HasTheFramesThatLlvmGives) { expect_llvm_agrees({system_binary("libtsan.so")}, 1000); }

TEST_F(Workshop, EndsATracedCallAtItsFunctionAndNotInWhatThatInlines) {
  build();
  shell("unspool trace -f outer -- ./app");
  EXPECT_EQ(commonest_path(), without_inlined_calls);
}

TEST_F(Workshop, KeepsInlinedNamesakesApart) {
  folder_.write("a.cc", R"(#define WORK __attribute__((always_inline))
    #define SPIN for (int i = 0; i < 2e7; ++i) asm volatile("")
    namespace { struct A { WORK static void run() { SPIN; } }; struct B { WORK static void run() { SPIN; } }; }
    static inline WORK void plain() { SPIN; }
    int main() { A::run(); B::run(); plain();
      []() WORK { SPIN; }();
      []() WORK { SPIN; }(); })");
  shell("g++ -O2 -g a.cc -o app");
  record("-F 5000");
  const std::string folded = shell("unspool report --format folded").out;
  for (const char* name : {"(anonymous namespace)::A::run", "(anonymous namespace)::B::run", "plain",
                           "main::{lambda at line 6}::operator()", "main::{lambda at line 7}::operator()"}) {
    EXPECT_THAT(folded, HasSubstr(std::string(";main;") + name + " "));
  }
}

using DebugFile = Workshop;

TEST_F(DebugFile, IsFoundByItsLinkWithOrWithoutABuildId) {
  for (const char* compiler : {"gcc -g", "gcc -g -Wl,--build-id=none"}) {
    build_stripped(compiler);
    shell("objcopy --add-gnu-debuglink=app.debug app; mkdir -p .debug; mv app.debug .debug");
    EXPECT_THAT(record(), IsEmpty());
    EXPECT_EQ(commonest_path(), with_inlined_calls);

    shell("gcc -g -O1 main.c work.c -o other; objcopy --only-keep-debug other .debug/app.debug");
    EXPECT_THAT(record(), ElementsAre(HasSubstr(".debug/app.debug is not used: it is damaged, or of another build")));
    EXPECT_THAT(commonest_path(), StartsWith("app+0x"));
  }
}

TEST_F(DebugFile, IsFoundAnywhereInAGivenFolder) {
  build_stripped();
  shell("mkdir -p empty store/deep; mv app.debug store/deep/renamed; mkfifo store/pipe");
  EXPECT_THAT(record("--debug-dir empty --debug-dir store"), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  shell("perf record -q -N -o perf.data -e cpu-clock:u --call-graph dwarf ./app");
  EXPECT_EQ(commonest_path("--debug-dir store perf.data"), with_inlined_calls);
  shell("unspool convert --debug-dir store perf.data -o converted.db");
  EXPECT_EQ(commonest_path("converted.db"), with_inlined_calls);
  EXPECT_THAT(shell("! unspool record --debug-dir absent -- ./app").err, HasSubstr("'absent' is not a folder"));
}

TEST_F(DebugFile, GetsAWarningIfItIsCutShortInAGivenFolder) {
  build_stripped();
  shell("mkdir store; head -c -100 app.debug >store/cut");
  EXPECT_THAT(record("--debug-dir store"), ElementsAre(HasSubstr("store/cut is not used: it is cut short")));
  shell("mv app.debug store/whole");
  EXPECT_THAT(record("--debug-dir store"), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(DebugFile, MayBeMiniDebugInfo) {
  build_stripped();
  shell("objcopy --strip-debug app.debug mini; xz mini; cp app bare; objcopy --add-section .gnu_debugdata=mini.xz app");
  EXPECT_THAT(record(), IsEmpty());
  EXPECT_EQ(commonest_path(), without_inlined_calls);
  shell("truncate -s -40 mini.xz; objcopy --add-section .gnu_debugdata=mini.xz bare app");
  EXPECT_THAT(record(), ElementsAre(HasSubstr("its MiniDebugInfo is damaged")));
}

TEST_F(DebugFile, CostsOnlyItsOwnNamesAndOneWarningIfItIsBroken) {
  const std::pair<const char*, const char*> cases[] = {
      {"gcc -g -gsplit-dwarf", "rm *.dwo"},
      {"gcc -g -gsplit-dwarf", "for part in *.dwo; do rm $part; mkfifo $part; done"},
      {"rm -f *.dwo; gcc -g", "cp app twin; dwz -m common app twin; cp twin common"},
      {"gcc -g", "yes | head -c 999 >junk; objcopy --update-section .debug_info=junk app"},
      {"gcc -g", "objcopy --update-section .debug_abbrev=junk app"},
      {"gcc -g -gz",
       "dd if=junk of=app bs=1 count=40 conv=notrunc"
       " seek=$((0x$(objdump -h app | awk '/debug_info/ { print $6 }') + 40))"}};
  for (const auto& [compiler, damage] : cases) {
    build(compiler);
    shell(damage);
    EXPECT_THAT(record(), ElementsAre(HasSubstr("not all of the debug data in"))) << damage;
    EXPECT_EQ(commonest_path(), without_inlined_calls) << damage;
  }
}

TEST_F(DebugFile, SurvivesRandomDamage) {
  build("g++ -g -flto -x c++");
  const std::string original = contents_of(folder_ / "app");
  const binary::ElfFile file = binary::ElfFile::open({nullptr, folder_ / "app"}).value();
  const uint64_t start = file.debug_section("info").header.sh_offset;
  const uint64_t end = file.sections().find(".symtab").header.sh_offset;
  const Elf64_Shdr text = file.sections().find(".text").header;
  std::mt19937 random(1);
  int warnings = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<uint8_t> bytes(original.begin(), original.end());
    for (int i = 0; i <= trial % 8; ++i) bytes[start + random() % (end - start)] = static_cast<uint8_t>(random());
    const binary::Origin origin = {std::make_shared<binary::Binary>(std::make_shared<FileBytes>(bytes), "app")};
    profile::Profile profile = {
        .modules = {{.path = "app", .segments = {{text.sh_offset, text.sh_size, text.sh_addr}}}}};
    for (uint64_t at = 0; at < text.sh_size; at += 4) profile.frames.push_back({0, text.sh_offset + at});
    binary::FileFinder finder({}, [&](const std::string&) { ++warnings; });
    const int warnings_before = warnings;
    symbols::symbolize(profile, {&origin, 1}, finder);
    ASSERT_LE(warnings, warnings_before + 1);
    for (const profile::Frame& frame : profile.frames) ASSERT_LT(frame.function, profile.functions.size());
  }
  EXPECT_GT(warnings, 20);
}

TEST_F(DebugFile, SurvivesRandomDamageToAPackage) {
  build("gcc -gdwarf-4 -gsplit-dwarf");
  shell("dwp -e app; rm *.dwo");
  const std::string original = contents_of(folder_ / "app.dwp");
  const binary::Origin origin = {binary::Binary::open(folder_ / "app")};
  const Elf64_Shdr text = origin.binary->sections().find(".text").header;
  std::mt19937 random(1);
  int warnings = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = original;
    for (int i = 0; i <= trial % 8; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    folder_.write("app.dwp", bytes);
    profile::Profile profile = {.modules = {{.path = folder_ / "app"}}};
    for (uint64_t at = 0; at < text.sh_size; at += 4) profile.frames.push_back({0, text.sh_offset + at});
    binary::FileFinder finder({}, [&](const std::string&) { ++warnings; });
    symbols::symbolize(profile, {&origin, 1}, finder);
    for (const profile::Frame& frame : profile.frames) ASSERT_LT(frame.function, profile.functions.size());
  }
  EXPECT_THAT(warnings, testing::AllOf(testing::Gt(20), testing::Lt(480)));
}

using Later = Workshop;

// lld puts code at another address than its offset, which only the binary tells.
TEST_F(Later, ABuildIdIsEnoughAndNoNameIsEverLost) {
  build("gcc -g -fuse-ld=lld");
  record("--no-symbols");
  EXPECT_THAT(commonest_path(), StartsWith("app+0x"));
  shell("mkdir store; objcopy --only-keep-debug app store/a; gcc -g -O1 main.c work.c -o app");
  EXPECT_THAT(shell("unspool symbolize").err, testing::ContainsRegex("not found +/[^ ]*/app \\(build id"));
  EXPECT_THAT(commonest_path(), StartsWith("app+0x"));
  EXPECT_THAT(shell("unspool symbolize unspool.db --debug-dir store").err,
              testing::ContainsRegex("names and lines +/[^ ]*/app"));
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  shell("unspool symbolize");
  EXPECT_EQ(commonest_path(), with_inlined_calls);
}

TEST_F(Later, AFullDiskIsNamedAndTheRecordingIsKept) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "no right to mount";
  build("gcc -g");
  record("--no-symbols");
  const Finished finished = shell(R"(mkdir disk; unshare --mount sh -c 'mount -t tmpfs -o size=1m none disk || exit
      cp unspool.db disk; cat /dev/zero >disk/zeros; "$0" symbolize disk/unspool.db; cp disk/unspool.db kept.db' "$0")");
  EXPECT_THAT(finished.err, HasSubstr("cannot write 'disk/unspool.db': No space left on device; free some space\n"));
  EXPECT_EQ(commonest_path("kept.db"), commonest_path());
}

TEST_F(Later, IsTooLateWithoutABuildId) {
  build("gcc -g -Wl,--build-id=none");
  record("--no-symbols");
  EXPECT_EQ(commonest_path(), without_inlined_calls);
}

TEST_F(Later, DebuginfodServesAStrippedProgramsNames) {
  if (!enter_private_network()) GTEST_SKIP() << "debuginfod listens on every address, and a private network is refused";
  build_stripped();
  shell("mkdir store; mv app.debug store; cd store; cp app.debug twin; dwz -m common app.debug twin; rm twin");
  const DebuginfodServer server(folder_ / "store");
  record("--no-symbols -o later.db");
  launch_.environment[0] += server.url();
  EXPECT_THAT(record(), IsEmpty());
  EXPECT_EQ(commonest_path(), with_inlined_calls);
  shell("rm -r app cache; unspool symbolize later.db");
  EXPECT_EQ(commonest_path("later.db"), with_inlined_calls);
}

TEST_F(Later, ASilentServerIsAskedOnce) {
  const Listener server;
  build_stripped();
  launch_.environment[0] += server.url();
  launch_.environment.emplace_back("DEBUGINFOD_TIMEOUT=1");
  EXPECT_THAT(record(), ElementsAre(HasSubstr("debuginfod is not asked again, so names may be missing: it timed out")));
}

}  // namespace
}  // namespace unspool::test
