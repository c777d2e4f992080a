// Libraries from each release of binutils, against what that release's readelf says of them. sframe/remake.sh makes
// both.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "audit/check/row_text.h"
#include "binary/binary.h"
#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using binary::Binary;
using binary::TablePreference;
using testing::HasSubstr;
using testing::Not;

std::string fixture(const std::string& name) { return source_path("tests/unwind/tables/sframe/" + name); }

struct ListedFunction {
  uint64_t start = 0;
  uint64_t size = 0;
  bool repeats = false;
  bool signal_frame = false;
  std::map<uint64_t, std::string> rows;  // by offset, as "CFA FP RA"

  std::string row_at(uint64_t offset) const {
    constexpr uint64_t plt_entry_size = 16;  // readelf does not print the period
    const auto after = rows.upper_bound(repeats ? offset % plt_entry_size : offset);
    return after == rows.begin() ? "none" : std::prev(after)->second + (signal_frame ? " signal" : "");
  }
};

std::vector<ListedFunction> listed_by_readelf(const std::string& name) {
  std::vector<ListedFunction> functions;
  for (const std::string& line : split(contents_of(fixture(name + ".txt")), '\n')) {
    const auto number_after = [&](const std::string& key) {
      return std::stoull(line.substr(line.find(key) + key.size()), nullptr, 0);
    };
    if (line.find("func idx") != std::string::npos) {
      functions.push_back({number_after("pc = "), number_after("size = "), false, line.ends_with("\"S\"")});
    } else if (line.find("STARTPC[m]") != std::string::npos) {
      functions.back().repeats = true;
    } else if (line.starts_with("    0000")) {
      uint64_t address = 0;
      std::string cfa;
      std::string fp;
      std::string ra;
      std::istringstream(line) >> std::hex >> address >> cfa >> fp >> ra;
      // Releases spell x86-64's fixed slot in three ways.
      if (name.starts_with("x86_64") && (ra == "u" || ra == "U" || ra == "f")) ra = "c-8";
      ListedFunction& function = functions.back();
      function.rows[function.repeats ? address : address - function.start] =
          cfa == "RA" ? "outermost" : fmt::format("{} {} {}", cfa, fp, ra);
    }
  }
  return functions;
}

std::string as_readelf(uint16_t machine, TableError error, const Row& row) {
  if (error != TableError::none) return error == TableError::not_covered ? "none" : describe(error);
  if (row.is_outermost()) return "outermost";
  const unsigned sp = machine == EM_X86_64 ? 7 : 31;
  const unsigned fp = machine == EM_X86_64 ? 6 : 29;
  const auto sum = [&](unsigned base, int32_t offset) {
    return fmt::format("{}{:+}", base == sp ? "sp" : (base == fp ? "fp" : fmt::format("r{}", base)), offset);
  };
  const auto place = [&](Rule rule) -> std::string {
    if (rule.kind == Rule::Kind::at_cfa) return fmt::format("c{:+}", rule.operand);
    if (rule.kind == Rule::Kind::at_register) return "(" + sum(rule.base, rule.operand) + ")";
    if (rule.kind == Rule::Kind::is_register) return sum(rule.base, rule.operand);
    return rule.kind == Rule::Kind::same_value ? "u" : "?";
  };
  const std::string cfa = row.cfa.kind == CfaRule::Kind::loaded ? "(" + sum(row.cfa.base, row.cfa.operand) + ")"
                                                                : sum(row.cfa.base, row.cfa.offset);
  return fmt::format("{} {} {}{}{}", cfa, place(row.rule(fp)), place(row.rule(machine == EM_X86_64 ? 16 : 30)),
                     row.return_address_signed ? "[s]" : "", row.signal_frame ? " signal" : "");
}

// As libunspool looks, with no index of its own.
std::string found_in_place(const Region& section, uint64_t address) {
  SframeTable table;
  if (table.parse(section) != SframeTable::Error::none) return "none";
  SframeFunction function;
  Row row;
  TableError error = table.find_function(address, function);
  if (error == TableError::none) error = table.find_row(function, address, row);
  return as_readelf(table.machine(), error, row);
}

std::string found_by_tool(Binary& binary, uint64_t address) {
  Row row;
  const TableLookup lookup = binary.find_row(address, row, TablePreference::sframe_first);
  return as_readelf(binary.machine(), lookup.method == Method::sframe ? lookup.error : TableError::not_covered, row);
}

class SframeRelease : public testing::TestWithParam<std::string> {
 protected:
  // The entry that ld 2.40 makes for .plt.sec reaches into the next function. The later start wins.
  std::string listed_at(uint64_t address) const {
    for (size_t i = listed_.size(); i-- > 0;) {
      const uint64_t offset = address - listed_[i].start;
      if (offset < listed_[i].size) return listed_[i].row_at(offset);
    }
    return "none";
  }

  void expect_listed_rows(Binary& binary) const {
    ASSERT_GE(listed_.size(), 5);
    for (uint64_t address = 0; address < file_.size(); ++address) {
      ASSERT_EQ(found_by_tool(binary, address), listed_at(address)) << std::hex << address;
      ASSERT_EQ(found_in_place(binary.sframe(), address), listed_at(address)) << std::hex << address;
    }
  }

  static Binary binary_of(const std::string& file) {
    return {std::make_unique<FileBytes>(std::vector<uint8_t>(file.begin(), file.end())), "copy"};
  }

  const std::string path_ = fixture(GetParam() + ".so");
  const std::string file_ = contents_of(path_);
  const std::vector<ListedFunction> listed_ = listed_by_readelf(GetParam());
};

TEST_P(SframeRelease, EveryAddressHasReadelfsRow) { expect_listed_rows(*Binary::open(path_)); }

TEST_P(SframeRelease, SoItHasWithoutSectionHeaders) {
  Binary binary = binary_of(std::string(file_).replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0'));
  ASSERT_EQ(binary.sections().size(), 0);
  expect_listed_rows(binary);
}

// The section alone is copied, so that a sanitizer sees any read past it.
TEST_P(SframeRelease, DamageIsSurvivedAndMostlyCostsLittle) {
  const Elf64_Shdr header = binary_of(file_).sections().find(".sframe").header;
  std::mt19937 random(1);
  constexpr int trials = 400;
  int changed = 0;
  int lost = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::string file = file_;
    for (int i = 0; i <= trial % 3; ++i)
      file[header.sh_offset + random() % header.sh_size] = static_cast<char>(random());
    Binary binary = binary_of(file);
    const std::vector<uint8_t> section(binary.sframe().data, binary.sframe().data + header.sh_size);
    size_t intact = 0;
    for (const ListedFunction& function : listed_) {
      const uint64_t last = function.start + function.size - 1;
      found_in_place({section.data(), section.size(), header.sh_addr}, last);
      intact += found_by_tool(binary, last) == listed_at(last) ? 1 : 0;
    }
    changed += intact < listed_.size() ? 1 : 0;
    lost += intact * 2 < listed_.size() ? 1 : 0;
  }
  EXPECT_GT(changed, trials / 4);
  EXPECT_LT(lost, trials / 4);
}

INSTANTIATE_TEST_SUITE_P(Binutils, SframeRelease,
                         testing::Values("x86_64-2.40", "x86_64-2.40-ibt", "x86_64-2.43", "x86_64-2.45.1",
                                         "x86_64-2.46.1", "x86_64-2.46.1-ibt", "aarch64-2.45.1"),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-'; }, '_');
                           return name;
                         });

TEST(Sframe, ThePreferenceDecidesOnlyWhereBothTablesAnswer) {
  const std::unique_ptr<Binary> binary = Binary::open(fixture("x86_64-2.40.so"));
  const auto answer = [&](uint64_t address, TablePreference tables) {
    Row row;
    const TableLookup lookup = binary->find_row(address, row, tables);
    return fmt::format("{} {}", describe(lookup.method), check::row_text(EM_X86_64, row));
  };
  constexpr uint64_t cfa_on_r10 = 0x3fa;  // which this assembler takes for rsp
  constexpr uint64_t realigned = 0x3ff;   // which it skips
  EXPECT_EQ(answer(cfa_on_r10, TablePreference::dwarf_first), "DWARF cfa=r10+8 ra=[cfa-8]");
  EXPECT_EQ(answer(cfa_on_r10, TablePreference::sframe_first), "SFrame cfa=rsp+8 ra=[cfa-8]");
  EXPECT_EQ(answer(realigned, TablePreference::sframe_first), "DWARF cfa=rsp+8 ra=[cfa-8]");
}

// The fixture's last two functions are signal frames; the one without rows must not read as outermost.
TEST(Sframe, AFunctionWithoutRowsIsOutermostUnlessItIsASignalFrame) {
  const std::unique_ptr<Binary> binary = Binary::open(fixture("x86_64-2.46.1.so"));
  const flow::SframeFunctions& functions = binary->sframe_functions();
  const SframeFunction trampoline = functions.fields_of(functions.functions().back());
  const Region section = binary->sframe();
  EXPECT_EQ(found_in_place(section, trampoline.start), "none");

  const uint64_t attributes = trampoline.rows.address - 5 - section.address;
  std::vector<uint8_t> unmarked(section.data, section.data + section.size);
  unmarked.at(attributes + 2) &= 0x7f;
  EXPECT_EQ(found_in_place({unmarked.data(), unmarked.size(), section.address}, trampoline.start), "outermost");
}

TEST(SframeListing, HasTheRowsAndMarksOfEachFunction) {
  const std::string all = output_of({tool_path(), "tables", fixture("x86_64-2.46.1.so")});
  EXPECT_THAT(all, HasSubstr(".sframe+0x2c 0x2e0..0x300 (repeats every 16 bytes)"));
  EXPECT_THAT(all, HasSubstr(".sframe+0xdc 0x4c9..0x4d2 (signal frame) signal_without_rows\n"));
  size_t rows = 0;
  for (const std::string& line : split(all.substr(all.find(".sframe+")), '\n'))
    rows += line.starts_with("  0x") ? 1 : 0;
  EXPECT_THAT(contents_of(fixture("x86_64-2.46.1.txt")), HasSubstr(fmt::format("Num FREs: {}\n", rows)));

  const std::string one = output_of({tool_path(), "tables", "--at", "0x46a", fixture("x86_64-2.46.1.so")});
  EXPECT_EQ(one.substr(one.find(".sframe+")),
            ".sframe+0x6c 0x467..0x46f cfa_on_r10\n"
            "  0x467 cfa=rsp+8 ra=[cfa-8]\n"
            "  0x46a cfa=r10+8 ra=[cfa-8]\n"
            "  0x46e cfa=rsp+8 ra=[cfa-8]\n");
}

TEST(SframeListing, NotesAnUnknownVersionAndListsTheRest) {
  std::string file = contents_of(fixture("x86_64-2.46.1.so"));
  file[Binary::open(fixture("x86_64-2.46.1.so"))->sections().find(".sframe").header.sh_offset + 2] = 4;
  const TempFolder folder;
  const Finished finished = run({tool_path(), "tables", folder.write("future.so", file)});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("future.so: its .sframe is of an unknown version (4), and is ignored\n"));
  EXPECT_THAT(finished.out, testing::AllOf(HasSubstr(".eh_frame+"), Not(HasSubstr(".sframe+"))));
}

}  // namespace
}  // namespace unspool::test
