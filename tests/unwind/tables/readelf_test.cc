// The tables of real binaries against readelf, and the command that lists them.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "audit/check/row_text.h"
#include "audit/tables/machine.h"
#include "binary/binary.h"
#include "harness/files.h"
#include "harness/system_binaries.h"
#include "unwind/tables/list_rows.h"

namespace unspool::test {
namespace {

using std::string;
using std::string_view;
using testing::HasSubstr;

// Both listings are brought to readelf's notation, less the columns that it shows as "u": it does not tell a register
// with no rule from an undefined one.
struct ListedFde {
  uint64_t offset = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  std::vector<std::pair<uint64_t, string>> rows;

  bool operator==(const ListedFde&) const = default;
};

string_view take(string_view& text, char separator) {
  const string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size());
  while (!text.empty() && text[0] == separator) text.remove_prefix(1);
  return head;
}

uint64_t hex_after(string_view line, string_view marker) {
  return std::strtoull(&line[line.find(marker) + marker.size()], nullptr, 16);
}

string readelf_row(string_view cells, string_view names) {
  string row(take(cells, ' '));
  while (!cells.empty()) {
    const string_view name = take(names, ' ');
    string_view rule = take(cells, ' ');
    if (cells.starts_with('(')) {  // as in "r5 (rdi)"
      rule = take(cells, ' ').substr(1);
      rule.remove_suffix(1);
    }
    if (rule != "u") row.append(" ").append(name).append("=").append(rule);
  }
  return row;
}

std::vector<ListedFde> listed_by_readelf(const string& path) {
  const string output = output_of({"readelf", "-wN", "-wF", path});
  std::vector<ListedFde> fdes;
  std::map<uint64_t, string> initial_rows;
  const uint16_t machine = binary::Binary::open(path)->machine();
  std::map<uint64_t, string> odd_return_columns;  // readelf names them in the CIE's line alone
  string odd_return_column;
  string* open_cie = nullptr;
  string_view names;
  for (string_view text = output; !text.empty();) {
    string_view line = take(text, '\n');
    if (line.starts_with("   LOC")) {
      names = line.substr(line.find("CFA"));
      take(names, ' ');
    } else if (line.find(" CIE") != string::npos) {
      open_cie = &initial_rows[hex_after(line, "")];
      const int column = std::stoi(string(line.substr(line.find("ra=") + 3)));
      const bool is_usual = column == audit::Machine::of(machine).return_column;
      odd_return_column = is_usual ? "" : " ra=" + check::register_text(machine, column);
      odd_return_columns[hex_after(line, "")] = odd_return_column;
    } else if (line.find(" FDE ") != string::npos) {
      open_cie = nullptr;
      odd_return_column = odd_return_columns.at(hex_after(line, "cie="));
      ListedFde fde = {hex_after(line, ""), hex_after(line, "pc="), hex_after(line, "..")};
      if (fde.start != fde.end) fde.rows.emplace_back(fde.start, initial_rows.at(hex_after(line, "cie=")));
      fdes.push_back(fde);
    } else if (line.find(' ') == 16) {
      const uint64_t address = hex_after(take(line, ' '), "");
      if (open_cie != nullptr) {
        *open_cie = readelf_row(line, names) + odd_return_column;
      } else if (ListedFde& fde = fdes.back(); address < fde.end) {
        if (fde.rows.back().first == address) fde.rows.pop_back();
        fde.rows.emplace_back(address, readelf_row(line, names) + odd_return_column);
      }
    }
  }
  return fdes;
}

string in_readelf_notation(string_view rule) {
  if (rule.starts_with("[cfa")) return "c" + string(rule.substr(4, rule.size() - 5));
  if (rule.starts_with("cfa")) return "v" + string(rule.substr(3));
  if (rule.starts_with("[expr")) return "exp";
  if (rule.starts_with("expr")) return "vexp";
  return rule == "same" ? "s" : string(rule);
}

std::vector<ListedFde> listed_by_unspool(const string& path) {
  const Finished listing = run({tool_path(), "tables", path});
  EXPECT_EQ(listing.status, 0);
  EXPECT_EQ(listing.err, "");
  std::vector<ListedFde> fdes;
  for (string_view text = listing.out; !text.empty();) {
    string_view line = take(text, '\n');
    if (line[0] != ' ') {
      fdes.push_back({hex_after(line, "+"), hex_after(line, " "), hex_after(line, "..")});
      continue;
    }
    take(line, ' ');
    const uint64_t address = hex_after(take(line, ' '), "");
    const string_view cfa = take(line, ' ').substr(4);
    string row(cfa.starts_with("expr") ? "exp" : cfa);
    while (!line.empty()) {
      const string_view name = take(line, '=');
      const string_view rule = take(line, ' ');
      if (rule != "undefined") row.append(" ").append(name).append("=").append(in_readelf_notation(rule));
    }
    fdes.back().rows.emplace_back(address, row);
  }
  return fdes;
}

void expect_readelf_agrees(const string& path, size_t least_fdes) {
  const std::vector<ListedFde> expected = listed_by_readelf(path);
  const std::vector<ListedFde> listed = listed_by_unspool(path);
  ASSERT_GE(expected.size(), least_fdes);
  ASSERT_EQ(listed.size(), expected.size());
  for (size_t i = 0; i < listed.size(); ++i) {
    ASSERT_EQ(listed[i].rows, expected[i].rows) << "FDE at " << std::hex << expected[i].offset;
    ASSERT_TRUE(listed[i] == expected[i]) << "FDE at " << std::hex << expected[i].offset;
  }
  testing::Test::RecordProperty("fdes", static_cast<int>(listed.size()));
}

bool same_rules(const Row& left, const Row& right) {
  for (unsigned column = 0; left.specified() >> column != 0 && column <= left.return_column; ++column) {
    if (left.rule(column) != right.rule(column)) return false;
  }
  return left.specified() == right.specified() && left.signal_frame == right.signal_frame &&
         left.cfa.kind == right.cfa.kind && left.cfa.base == right.cfa.base && left.cfa.offset == right.cfa.offset &&
         left.cfa.operand == right.cfa.operand;
}

void expect_lookups_agree(binary::Binary& binary, const FrameSection& section) {
  uint64_t rows = 0;
  FdeReader reader(section);
  for (Fde fde; reader.next(fde) && !testing::Test::HasFailure();) {
    const TableError error = list_rows<Row>(section, fde, [&](uint64_t start, uint64_t end, const Row& listed) {
      for (const uint64_t address : {start, end - 1}) {
        Row found;
        ASSERT_TRUE(binary.find_row(address, found).error == TableError::none && same_rules(found, listed))
            << std::hex << address;
      }
      ++rows;
    });
    EXPECT_EQ(error, TableError::none);
  }
  EXPECT_GT(rows, 0);
}

class RealTables : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, RealTables, testing::Values("libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "cc1plus"));

TEST_P(RealTables, EqualReadelfsInEveryFde) { expect_readelf_agrees(system_binary(GetParam()), 1000); }

TEST_P(RealTables, GiveTheListedRowAtBothItsEnds) {
  const auto binary = binary::Binary::open(system_binary(GetParam()));
  expect_lookups_agree(*binary, binary->eh_frame());
}

TEST(ForeignTables, EqualReadelfsInEveryFde) {
  for (const char* triple : {"aarch64-linux-gnu", "riscv64-linux-gnu"}) {
    for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
      SCOPED_TRACE(cross_library(triple, name));
      expect_readelf_agrees(cross_library(triple, name), 500);
    }
  }
}

TEST(DebugFrame, EqualsReadelfsInEveryVersionAndCompression) {
  const TempFolder folder;
  const string source = folder.write("a.c", R"(
      int g(int, char*);
      int saves(int a, int b) { return a ? g(b, 0) + g(a, 0) * b : g(1, 0) + a; }
      int grows(int n) { char room[n]; return g(n, room); }
      int realigns(int n) { _Alignas(64) char fixed[64]; char room[n]; return g(n, fixed) + g(n, room); })");
  for (const char* option : {"-Wa,--gdwarf-cie-version=1", "-Wa,--gdwarf-cie-version=3", "-Wa,--gdwarf-cie-version=4",
                             "-gz=zlib", "-gz=zlib-gnu"}) {
    SCOPED_TRACE(option);
    output_of({"gcc", "-O2", "-g", "-fno-asynchronous-unwind-tables", "-shared", "-fPIC", "-nostdlib",
               "-Wl,--no-ld-generated-unwind-info", option, source, "-o", folder / "a.so"});
    expect_readelf_agrees(folder / "a.so", 3);
    const auto binary = binary::Binary::open(folder / "a.so");
    expect_lookups_agree(*binary, binary->debug_frame());
  }
}

TEST(TablesCommand, NamesWhatIsWrongWithItsInput) {
  const TempFolder folder;
  const string libc = contents_of(system_binary("libc.so.6"));
  const auto patched = [&](size_t offset, char value) { return string(libc).replace(offset, 1, 1, value); };
  output_of({"gcc", "-c", folder.write("a.c", "int f(void) { return 1; }"), "-o", folder / "a.o"});
  const std::pair<string, const char*> cases[] = {
      {folder / "missing", "No such file"},
      {folder.path(), "directory"},
      {folder.write("empty", ""), "not an ELF file"},
      {folder.write("script", "#!/bin/sh\n"), "not an ELF file"},
      {folder.write("in_header", libc.substr(0, 40)), "cut short"},
      {folder.write("in_segments", libc.substr(0, 100)), "cut short"},
      {folder.write("in_code", libc.substr(0, libc.size() / 2)), "cut short"},
      {folder.write("narrow", patched(EI_CLASS, ELFCLASS32)), "32-bit"},
      {folder.write("foreign", patched(offsetof(Elf64_Ehdr, e_machine), EM_S390)), "unsupported architecture (IBM Z)"},
      {folder.write("arm", patched(offsetof(Elf64_Ehdr, e_machine), EM_ARM).replace(EI_CLASS, 1, 1, ELFCLASS32)),
       "for 32-bit ARM"},
      {folder / "a.o", "object file"},
  };
  for (const auto& [path, cause] : cases) {
    const Finished listing = run({tool_path(), "tables", path});
    EXPECT_EQ(listing.status, 2) << path;
    EXPECT_THAT(listing.err, testing::AllOf(HasSubstr(path), HasSubstr(cause)));
    EXPECT_EQ(listing.out, "");
  }
}

}  // namespace
}  // namespace unspool::test
