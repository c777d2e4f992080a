// The tables of switches, as GCC and Clang write them for AArch64 and RISC-V.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "audit/check/checked.h"
#include "binary/binary.h"
#include "binary/flow/explorer.h"
#include "binary/flow/function_table.h"
#include "harness/process.h"
#include "harness/system_binaries.h"
#include "unwind/arch/architectures.h"

namespace unspool::test {
namespace {

struct Switches {
  size_t met = 0;
  size_t unresolved = 0;
  std::set<uint64_t> calls;  // that were reached
};

template <class Arch>
struct SwitchCounter {
  flow::AddressRange function;
  Switches& switches;
  std::set<uint64_t> seen;
  bool is_at_switch = false;

  bool arrive(const flow::Path<Arch>& path) {
    return function.contains(path.address) && seen.insert(path.address).second;
  }
  void walked(const flow::Path<Arch>& path, const Instruction& instruction) {
    is_at_switch = instruction.flow == Flow::jump_table;
    switches.met += is_at_switch ? 1 : 0;
    if (instruction.is_call()) switches.calls.insert(path.address);
  }
  void undecodable(const flow::Path<Arch>& /*path*/) {}
  void unresolved_jump(const flow::Path<Arch>& /*path*/) { switches.unresolved += is_at_switch ? 1 : 0; }
  bool can_be_case(uint64_t address) const { return function.contains(address) || address == function.end; }
  std::optional<flow::LandingPad> landing_pad(uint64_t /*call*/) const { return std::nullopt; }
};

Switches follow_switches(const std::string& path) {
  const auto binary = binary::Binary::open(path);
  const auto table = flow::read_dwarf_functions(binary->eh_frame(), true);
  Switches switches;
  visit_architecture(binary->machine(), [&]<class Arch>(Arch) {
    for (const flow::AddressRange& function : table->functions()) {
      SwitchCounter<Arch> counter = {function, switches};
      flow::Explorer<Arch, SwitchCounter<Arch>>(binary->image(), counter).explore({.address = function.start});
    }
  });
  return switches;
}

// A switch in a loop, with one call in each case. The more cases, the wider AArch64's entries.
std::string switch_source(size_t cases) {
  std::string text = "void f(unsigned* p) { for (;;) switch (*p++) { default: return;\n";
  for (size_t i = 0; i < cases; ++i) text += fmt::format("case {0}: {{ void g{0}(int); g{0}({0}); break; }}\n", i);
  return text + "} }";
}

TEST(Switches, LeadToEveryCase) {
  const TempFolder folder;
  for (const std::string triple : {"aarch64-linux-gnu", "riscv64-linux-gnu"}) {
    for (const Words& compiler : {Words{triple + "-gcc"}, Words{"clang", "--target=" + triple}}) {
      for (const auto& [cases, level] : {std::pair<size_t, const char*>{20, "-O2"}, {150, "-O1"}}) {
        SCOPED_TRACE(fmt::format("{} for {}, {} cases", compiler[0], triple, cases));
        Words command = compiler;
        command.insert(command.end(), {level, "-fPIC", "-shared", "-nostdlib", "-fasynchronous-unwind-tables",
                                       folder.write("a.c", switch_source(cases)), "-o", folder / "a.so"});
        output_of(command);
        const Switches switches = follow_switches(folder / "a.so");
        EXPECT_GT(switches.met, 0);
        EXPECT_EQ(switches.calls.size(), cases);
      }
    }
  }
}

TEST(Switches, NearlyAllInRealLibrariesAreResolved) {
  for (const char* triple : {"aarch64-linux-gnu", "riscv64-linux-gnu"}) {
    for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
      const Switches switches = follow_switches(cross_library(triple, name));
      fmt::print("{} for {}: {} of {} resolved\n", name, triple, switches.met - switches.unresolved, switches.met);
      EXPECT_LT(switches.unresolved * 5, switches.met);
    }
  }
}

}  // namespace
}  // namespace unspool::test
