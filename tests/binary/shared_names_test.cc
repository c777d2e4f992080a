#include <gmock/gmock.h>

#include <set>

#include "binary/demangle.h"
#include "binary/symbol_table.h"
#include "harness/files.h"
#include "harness/process.h"
#include "harness/system_binaries.h"

namespace unspool::binary {
namespace {

using namespace test;
using testing::ElementsAre;

std::set<std::string> names_containing(const std::string& path, std::string_view part) {
  const auto binary = Binary::open(path);
  const SymbolTable table(*binary);
  std::set<std::string> names;
  for (const Symbol& symbol : read_function_symbols(*binary)) {
    if (symbol.name.find(part) != std::string_view::npos) names.insert(table.name_at(symbol.start));
  }
  return names;
}

TEST(FoldedFunctions, AreAllNamed) {
  const TempFolder folder;
  const std::string source = folder.write("a.cc", R"(
    volatile int sum;
    extern "C" { void parse_a() { sum += 3; } void parse_b() { sum += 3; } }
    void parse(int) { sum += 4; } void parse(int, int) { sum += 4; }
    struct parser { parser(); }; parser::parser() { sum += 5; }
    int main() {})");
  for (const char* linker : {"-fuse-ld=lld", "-fuse-ld=gold", "-fuse-ld=mold"}) {
    output_of({"clang", "-O2", "-ffunction-sections", linker, "-Wl,--icf=all", source, "-o", folder / "a"});
    EXPECT_THAT(names_containing(folder / "a", "parse"),
                ElementsAre("parse(int) or parse(int, int)", "parse_a or parse_b", "parser::parser()"))
        << linker;
  }
}

TEST(FoldedFunctions, AreNotSeenInTheCLibrarysAliases) {
  const std::set<std::string> names = names_containing(system_binary("libc.so.6"), "");
  for (const char* name : {"malloc", "free", "open", "read", "strtol", "pthread_mutex_lock", "printf"})
    EXPECT_TRUE(names.contains(name)) << name;
}

TEST(Namesakes, StayApartButCopiesOfOneFunctionDoNot) {
  const TempFolder folder;
  const std::string common =
      "extern volatile int sum; __attribute__((noipa)) static void step_copy(void) { ++sum; }\n "
      "__attribute__((noipa)) ";
  const std::string a = folder.write("a.c", common +
                                                "static void step(void) { sum += 2; } volatile int sum; void b(void); "
                                                "int main() { step(); step_copy(); b(); }");
  const std::string b = folder.write(
      "b.c", common + "static void step(void) { sum *= sum; sum ^= 9; } void b(void) { step(); step_copy(); }");
  output_of({"gcc", "-O2", a, b, "-o", folder / "plain"});
  EXPECT_THAT(names_containing(folder / "plain", "step"), ElementsAre("step (a.c)", "step (b.c)", "step_copy"));
  output_of({"gcc", "-O2", "-flto", a, b, "-o", folder / "lto"});
  EXPECT_THAT(names_containing(folder / "lto", "step"), testing::IsSupersetOf({"step.lto_priv.0", "step.lto_priv.1"}));
}

std::string by_cxxfilt(const char* language, const std::string& symbol) {
  const std::string line = output_of({"c++filt", "-s", language, symbol});
  return line.substr(0, line.size() - 1);
}

TEST(Demangling, AgreesWithCxxfiltOnDAndAda) {
  for (const char* symbol :
       {"_Dmain", "_D3app6middleFAyaZv", "_D3app__T4leafTlZQiFNbNiNflZv", "_D4core6thread5fiber5Fiber3runMFZv"}) {
    EXPECT_EQ(readable_name(symbol), by_cxxfilt("dlang", symbol));
    EXPECT_NE(readable_name(symbol), symbol);
  }
  for (const char* symbol : {"shop__till__add", "shop__Oadd", "shop__till__add__2"})
    EXPECT_EQ(readable_ada_name(symbol), by_cxxfilt("gnat", symbol));
  EXPECT_EQ(readable_ada_name("Not_Ada"), "Not_Ada");
  EXPECT_EQ(readable_name("shop__till__add"), "shop__till__add");
  EXPECT_EQ(readable_name("_DYNAMIC"), "_DYNAMIC");
}

TEST(Demangling, UndoesEachOfRustsEscapes) {
  EXPECT_EQ(readable_name("_ZN1a55f$LT$$RF$$u5b$u8$u3b$$u20$4$u5d$$C$$BP$$LP$b..c$RP$$GT$28_$u7b$$u7b$closure$u7d$$u7d$"
                          "17h0123456789abcdefE"),
            "a::f<&[u8; 4],*(b::c)>::{{closure}}");
  EXPECT_EQ(readable_name("_RNvC1au6f_1gaa"), "a::föö");
}

// Each array is of the one before, twice.
TEST(Demangling, LeavesAHugeDNameAsItIs) {
  std::string symbol = "_D1a1fFHii";
  for (int i = 0; i < 60; ++i) symbol += i == 0 ? "HQeQg" : "HQgQi";
  EXPECT_EQ(readable_name(symbol + "Zv"), symbol + "Zv");
}

}  // namespace
}  // namespace unspool::binary
