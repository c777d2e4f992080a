#include <gtest/gtest.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <set>
#include <sstream>

#include "binary/demangle.h"
#include "binary/kernel_symbols.h"
#include "binary/symbol_table.h"
#include "harness/files.h"
#include "harness/folded.h"
#include "harness/system_binaries.h"
#include "support/file.h"

namespace unspool::binary {
namespace {

using namespace test;

// Every function that readelf lists in `original` has one of its names in `path`, at its first and last byte.
void expect_readelf_agrees(const std::string& original, const std::string& path) {
  std::map<uint64_t, std::set<std::string>> names;
  std::map<uint64_t, uint64_t> sizes;
  for (const std::string& line : split(output_of({"readelf", "--syms", "--wide", original}), '\n')) {
    std::string skipped, value, size, type, section, name;
    std::istringstream(line) >> skipped >> value >> size >> type >> skipped >> skipped >> section >> name;
    if ((type != "FUNC" && type != "IFUNC") || section == "UND" || size == "0") continue;
    const uint64_t start = std::stoull(value, nullptr, 16);
    names[start].insert(name.substr(0, name.find('@')));
    sizes[start] = std::stoull(size, nullptr, 0);
  }
  ASSERT_GT(names.size(), 500);
  const auto binary = Binary::open(path);
  const SymbolTable table(*binary);
  for (const auto& [start, size] : sizes) {
    for (const uint64_t address : {start, start + size - 1}) {
      const Symbol* found = table.find(address);
      ASSERT_NE(found, nullptr) << *names[start].begin();
      ASSERT_TRUE(names[start].contains(std::string(found->name.substr(0, found->name.find('@'))))) << found->name;
    }
    const Symbol* after = table.find(start + size);
    ASSERT_TRUE(after == nullptr || after->start != start) << after->name;
  }
}

TEST(SymbolTable, HasTheDynamicSymbolsWithOrWithoutSectionHeaders) {
  const TempFolder folder;
  for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
    const std::string path = system_binary(name);
    expect_readelf_agrees(path, path);
    expect_readelf_agrees(path,
                          folder.write(name, contents_of(path).replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0')));
  }
}

TEST(SymbolTable, HasTheLocalSymbolsAndPrefersThePlainAlias) {
  const TempFolder folder;
  const std::string program = folder / "program";
  output_of({"gcc", "-static", folder.write("a.c", "int main(void) { return 0; }"), "-o", program});
  expect_readelf_agrees(program, program);

  const std::string listing = output_of({"nm", program});
  const uint64_t address = std::stoull(listing.substr(listing.find(" T __libc_malloc\n") - 16, 16), nullptr, 16);
  const auto binary = Binary::open(program);
  EXPECT_EQ(SymbolTable(*binary).find(address)->name, "malloc");
}

TEST(ReadableName, IsWhatTheProgrammerWrote) {
  const std::pair<const char*, const char*> cases[] = {
      {"memcpy@@GLIBC_2.14", "memcpy"},
      {"parse.cold", "parse"},
      {"parse.part.0.isra.0.cold", "parse"},
      {"parse.cold.llvm.123", "parse"},
      {"_ZN2ns3addEii.constprop.0", "ns::add(int, int)"},
      {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
      {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
      {"_RNvCs1234_5crate4main", "crate::main"},
      {"main.partition", "main.partition"},
      {"runtime.coldStart", "runtime.coldStart"},
      {"_Znonsense", "_Znonsense"},
      {"i", "i"},
      {"", ""},
  };
  for (const auto& [symbol, name] : cases) EXPECT_EQ(readable_name(symbol), name);
}

TEST(ReadableName, StaysMangledIfItWouldBeHuge) {
  // Each parameter is A<P, P>, where P is the one before it.
  const auto doubled = [](std::string_view levels) {
    std::string symbol = "_Z1f1AIiiE";
    for (const char level : levels) symbol += std::string("S_IS") + level + "_S" + level + "_E";
    return symbol;
  };
  EXPECT_EQ(readable_name(doubled("0")), "f(A<int, int>, A<A<int, int>, A<int, int> >)");
  const std::string huge = doubled("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  EXPECT_EQ(readable_name(huge), huge);
  EXPECT_EQ(readable_name("_RINvC1a1fFG0_EuE"), "a::f::<for<'a, 'b> fn()>");
  EXPECT_EQ(readable_name("_RINvC1a1fFGzzzzzzz_EuE"), "_RINvC1a1fFGzzzzzzz_EuE");
}

TEST(ReadableName, StaysMangledIfItWouldTakeForEverWithoutPrinting) {
  std::string pack = "_Z1fDp1BI1AIiiE";
  for (const char level : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    pack += std::string("S0_IS") + level + "_S" + level + "_E";
  for (const std::string& symbol : {pack + "E", std::string("_RNvMINvC1a1fFGzzzzzzz_EuEu1f")})
    EXPECT_EQ(readable_name(symbol), symbol);

  std::string symbol = "_Z1fIJiEEvDpT_1A";
  std::string name = "f<int>(int, A";
  for (int i = 0; i < 40; ++i) {
    symbol += "S2_";
    name += ", A";
  }
  EXPECT_EQ(readable_name(symbol), name + ")");
  EXPECT_EQ(readable_name("_RNvNtC1a7CFGuard4a_to"), "a::CFGuard::a_to");
}

TEST(ColdPart, IsNoGoFunctionWithSuchAName) {
  for (const char* symbol : {"f.cold", "f.cold.1", "f.part.0.cold"}) EXPECT_TRUE(is_cold_part(symbol)) << symbol;
  for (const char* symbol : {"f", "main.coldStart", "a.cold.Run"}) EXPECT_FALSE(is_cold_part(symbol)) << symbol;
}

TEST(SymbolTable, IsReadInStepWithItsSizeThoughSymbolsShareAHugeName) {
  const TempFolder folder;
  std::string source = std::string(1 << 20, '_') + ": ret\n";
  for (int i = 0; i < 20'000; ++i) source += "f" + std::to_string(i) + ": ret\n";
  output_of({"gcc", "-shared", "-nostdlib", folder.write("a.s", source), "-o", folder / "a.so"});
  std::string bytes = contents_of(folder / "a.so");
  const auto original = Binary::open(folder / "a.so");
  const Elf64_Shdr table = original->sections().find(SHT_SYMTAB).header;
  for (uint64_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym))
    bytes.replace(table.sh_offset + at, 4, "\0\1\0\0", 4);

  const auto binary = Binary::open(folder.write("b.so", bytes));
  size_t letters = 0;
  for (const Symbol& symbol : binary::read_function_symbols(*binary)) {
    ASSERT_EQ(symbol.name.size(), 64 << 10);
    letters += symbol.name.size();
  }
  EXPECT_GT(letters, 0);
  EXPECT_LE(letters, 32 * bytes.size());
}

TEST(KernelSymbols, NameOnlyCodeNearASymbol) {
  const KernelSymbols kernel(
      "ffffffffc0001000 t in_module\t[ext4]\n"
      "ffffffff81000000 T first\n"
      "ffffffff810000f0 T __pfx_second\n"
      "ffffffff81000100 W second\n"
      "ffffffff82000000 D data\n");
  EXPECT_EQ(kernel.find(0xffffffff80ffffff), "");
  EXPECT_EQ(kernel.find(0xffffffff810000ff), "first");
  EXPECT_EQ(kernel.find(0xffffffff81000100), "second");
  EXPECT_EQ(kernel.find(0xffffffff82000000), "");
  EXPECT_EQ(kernel.find(0xffffffffc0001010), "in_module");
  EXPECT_EQ(KernelSymbols("0000000000000000 T hidden\n").find(0), "");
}

TEST(KernelSymbols, GiveNoNameWhereCodeMayBeLoadedLater) {
  const KernelSymbols kernel(
      "100000 T last\n102010 T _etext\n"
      "200000 t long\t[ext4]\n203010 t last_of_module\t[ext4]\n"
      "210010 t sized\t[bpf]\n210410 t unsized\t[bpf]\n"
      "220000 t ftrace_trampoline\t[__builtin__ftrace]\n228000 t ftrace_trampoline\t[__builtin__ftrace]\n",
      {{0x210010, 0x100}});
  const std::map<uint64_t, std::string_view> names = {
      {0x10200f, "last"},  {0x102010, ""}, {0x20300f, "long"}, {0x203fff, "last_of_module"},    {0x204000, ""},
      {0x21010f, "sized"}, {0x210110, ""}, {0x210450, ""},     {0x220fff, "ftrace_trampoline"}, {0x221000, ""}};
  for (const auto& [address, name] : names) EXPECT_EQ(kernel.find(address), name) << std::hex << address;
}

TEST(KernelSymbols, NameALoadedBpfProgramOnlyWithinItsLength) {
  const bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  const std::string name = "own_" + std::to_string(getpid());
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  request.insn_cnt = std::size(return_zero);
  request.insns = reinterpret_cast<uint64_t>(return_zero);
  request.license = reinterpret_cast<uint64_t>("");
  name.copy(request.prog_name, sizeof request.prog_name - 1);
  const Descriptor program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request)));
  const std::string list = contents_of("/proc/kallsyms");
  const size_t end = list.find(name + "\t[bpf]");
  const uint64_t start = end == std::string::npos ? 0 : std::stoull(list.substr(list.rfind('\n', end)), nullptr, 16);
  if (start == 0 || geteuid() != 0) GTEST_SKIP() << "BPF needs root";
  const KernelSymbols kernel = KernelSymbols::of_running_kernel();
  EXPECT_TRUE(kernel.find(start + 4).ends_with(name));
  EXPECT_FALSE(kernel.find(start + 128).ends_with(name));
}

TEST(KernelSymbols, GiveTheSameAliasWhateverElseIsListed) {
  std::string list;
  for (int i = 0; i < 100; ++i) list += "ffffffff81000000 T alias" + std::to_string(i) + "\n";
  for (const char* more : {"", "ffffffffc0002000 t b\t[bpf]\nffffffffc0001000 t a\t[bpf]\n"}) {
    EXPECT_EQ(KernelSymbols(list + more).find(0xffffffff81000000), "alias0");
  }
}

TEST(KernelSymbols, GiveASystemCallWithoutArgumentsIts64BitName) {
  const KernelSymbols kernel("1000 T __ia32_sys_vfork\n1000 T __x64_sys_vfork\n1100 T __ia32_sys_read\n1200 T last\n");
  EXPECT_EQ(kernel.find(0x1010), "__x64_sys_vfork");
  EXPECT_EQ(kernel.find(0x1110), "__ia32_sys_read");
}

}  // namespace
}  // namespace unspool::binary
