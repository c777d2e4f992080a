// `tables --write-sframe`. scripts/compare-sframe reads the same tables back with a newer readelf than Debian's.

#include <elf.h>
#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <map>
#include <random>

#include "audit/tables/built.h"
#include "binary/binary.h"
#include "binary/flow/function_table.h"
#include "harness/folded.h"
#include "harness/system_binaries.h"
#include "unwind/arch/architectures.h"
#include "unwind/tables/expression.h"
#include "unwind/tables/sframe.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

// A frame in which each register and each word of memory has a value of its own.
class AnyFrame final : public FrameContext {
 public:
  explicit AnyFrame(uint64_t pc) : pc_(pc) {}

  bool read_register(uint64_t number, uint64_t& value) const override {
    value = in_register(number);
    return true;
  }
  bool read_word(uint64_t address, uint64_t& value) const override {
    value = word(address);
    return true;
  }
  uint64_t load_bias() const override { return 0; }

  // The caller's sp, pc and fp, and whether it was interrupted.
  std::array<uint64_t, 4> caller(const Row& row) const {
    if (row.is_outermost()) return {};
    uint64_t cfa = in_register(row.cfa.base) + row.cfa.offset;
    if (row.cfa.kind == CfaRule::Kind::loaded) cfa = word(in_register(row.cfa.base) + row.cfa.operand) + row.cfa.offset;
    if (row.cfa.kind == CfaRule::Kind::expression) cfa = evaluate(row, row.cfa.operand, nullptr);
    return {row.has_rule(HostArch::sp) ? value(row, HostArch::sp, cfa) : cfa, value(row, row.return_column, cfa),
            value(row, HostArch::fp, cfa), row.signal_frame};
  }

 private:
  static uint64_t word(uint64_t address) { return address * 0x9e3779b97f4a7c15; }
  uint64_t in_register(uint64_t number) const { return number == HostArch::pc ? pc_ : word(number + 1); }

  uint64_t evaluate(const Row& row, int32_t position, const uint64_t* cfa) const {
    uint64_t result = 0;
    EXPECT_EQ(evaluate_expression(expression_at(row.expressions, position), *this, cfa, result), EvaluationError::none);
    return result;
  }

  uint64_t value(const Row& row, unsigned column, uint64_t cfa) const {
    const Rule rule = row.rule(column);
    switch (rule.kind) {
      case Rule::Kind::same_value: return in_register(column);
      case Rule::Kind::undefined: break;
      case Rule::Kind::at_cfa: return word(cfa + rule.operand);
      case Rule::Kind::is_cfa: return cfa + rule.operand;
      case Rule::Kind::at_register: return word(in_register(rule.base) + rule.operand);
      case Rule::Kind::is_register: return in_register(rule.base) + rule.operand;
      case Rule::Kind::at_expression: return word(evaluate(row, rule.operand, &cfa));
      case Rule::Kind::is_expression: return evaluate(row, rule.operand, &cfa);
    }
    return 0;
  }

  uint64_t pc_;
};

std::vector<flow::RowSpan> all_rows(const flow::FunctionTable& table) {
  std::vector<flow::RowSpan> all;
  flow::FunctionRows rows;
  for (const auto& function : table.functions()) {
    table.read_rows(function, rows);
    all.insert(all.end(), rows.rows.begin(), rows.rows.end());
  }
  return all;
}

// Every byte that DWARF describes is either listed as left out, or has an SFrame row that finds the same caller.
void expect_same_callers(const std::string& original, const std::string& copy, const std::string& listing) {
  std::map<uint64_t, uint64_t> left_out;  // the start of each range, by its end
  for (const std::string& line : split(listing, '\n')) {
    if (!line.empty())
      left_out[std::stoull(line.substr(line.find("..") + 2), nullptr, 16)] = std::stoull(line, nullptr, 16);
  }
  const auto before = binary::Binary::open(original);
  const auto after = binary::Binary::open(copy);
  const flow::FunctionTable* table = &after->sframe_functions();
  ASSERT_THAT(table->damage(), testing::IsEmpty());
  const std::vector<flow::RowSpan> written = all_rows(*table);
  ASSERT_FALSE(written.empty());
  auto next = written.begin();
  for (const flow::RowSpan& dwarf : all_rows(*flow::read_dwarf_functions(before->eh_frame(), true))) {
    for (uint64_t pc = dwarf.start; pc < dwarf.end;) {
      while (next != written.end() && next->end <= pc) ++next;
      const bool covered = next != written.end() && next->contains(pc);
      const auto range = left_out.upper_bound(pc);
      ASSERT_NE(covered, range != left_out.end() && range->second <= pc) << std::hex << pc;
      if (covered) {
        ASSERT_EQ(AnyFrame(pc).caller(next->row), AnyFrame(pc).caller(dwarf.row)) << std::hex << pc;
      }
      pc = covered && dwarf.row.cfa.kind != CfaRule::Kind::expression ? std::min(next->end, dwarf.end) : pc + 1;
    }
  }
}

class WriteSframe : public testing::Test {
 protected:
  // Returns the list of what is left out.
  std::string write(const std::string& input, const std::string& version = "3") const {
    return output_of({tool_path(), "tables", "--write-sframe", copy_, "--sframe-version", version, input});
  }

  Words reasons(const std::string& input, const std::string& version) const {
    const std::string listing = write(input, version);
    expect_same_callers(input, copy_, listing);
    Words lines = split(listing, '\n');
    std::erase(lines, "");
    for (std::string& line : lines) line.erase(0, line.find(' ') + 1);
    return lines;
  }

  std::string program(const Words& flags = {}) const { return build("finds_table.c", folder_ / "program", flags); }

  TempFolder folder_;
  std::string copy_ = folder_ / "copy";
};

TEST_F(WriteSframe, EncodesWhatItCanAndListsTheRest) {
  const std::string rules = build_rules(folder_);
  const Words never = reasons(rules, "3");
  EXPECT_THAT(never,
              ElementsAre(ContainsRegex("^load_and_add: the CFA is an expression"),
                          ContainsRegex("^aligned_cfa: the CFA is an expression"),
                          ContainsRegex("^other_sp: .*stack pointer"), ContainsRegex("^lost_fp: .*is lost"),
                          ContainsRegex("^fp_from_cfa: the frame pointer"), ContainsRegex("^damaged: .*damaged")));
  const Words only_in_3 = {
      "realigned: a flexible rule needs version 3", "return_in_register: a flexible rule needs version 3",
      "trampoline: a signal frame needs version 3", "outermost: an outermost frame needs version 3"};
  EXPECT_EQ(reasons(rules, "2"), only_in_3 + never);
}

TEST_F(WriteSframe, AgreesWithTheDwarfOfSystemLibraries) {
  for (const std::string name : {"libc.so.6", "libstdc++.so.6"}) {
    for (const std::string version : {"2", "3"}) EXPECT_LT(reasons(system_binary(name), version).size(), 12U);
  }
}

TEST_F(WriteSframe, DescribesAPltByOneEntry) {
  write(program());
  const auto binary = binary::Binary::open(copy_);
  SframeTable table;
  ASSERT_EQ(table.parse(binary->sframe()), SframeTable::Error::none);
  SframeFunction stubs;
  ASSERT_TRUE(table.function(1, stubs));
  EXPECT_EQ(stubs.repeat_size, 16);
  EXPECT_EQ(stubs.row_count, 2U);
  EXPECT_EQ(stubs.end, binary->sections().find(".plt").bytes.end());
}

TEST_F(WriteSframe, TakesDebugFrameToo) {
  write(program({"-g", "-fno-asynchronous-unwind-tables"}));
  const auto binary = binary::Binary::open(copy_);
  const auto debug_frame = flow::read_dwarf_functions(binary->debug_frame(), true);
  const flow::FunctionTable* table = &binary->sframe_functions();
  ASSERT_FALSE(debug_frame->functions().empty());
  for (const auto& function : debug_frame->functions()) EXPECT_NE(table->find(function.start), nullptr);
}

class Programs : public WriteSframe, public testing::WithParamInterface<std::string> {};

TEST_P(Programs, StillRunAndFindTheirTable) {
  const std::string original = program(split(GetParam(), ' '));
  const std::string bytes = contents_of(original);
  for (const std::string version : {"2", "3"}) {
    expect_same_callers(original, copy_, write(original, version));
    EXPECT_EQ(output_of({copy_}), version + "\n");
  }
  EXPECT_TRUE(contents_of(original) == bytes);
  EXPECT_EQ(run({"readelf", "-lSW", copy_}).err, "");
  EXPECT_EQ(run({tool_path(), "check", copy_}).status, run({tool_path(), "check", original}).status);
  output_of({"strip", copy_});
  EXPECT_EQ(output_of({copy_}), "3\n");
}

INSTANTIATE_TEST_SUITE_P(WriteSframe, Programs,
                         testing::Values("-pie", "-no-pie", "-static", "-static-pie", "-Wa,--gsframe", "-fuse-ld=lld",
                                         "-fuse-ld=mold", "-Wl,-z,noseparate-code,-z,max-page-size=65536"));

TEST_F(WriteSframe, ALibraryStillLinksAndLoads) {
  write(program({"-shared", "-fPIC"}));
  output_of({"gcc", copy_, "-o", folder_ / "user"});
  EXPECT_EQ(output_of({folder_ / "user"}), "3\n");
}

TEST_F(WriteSframe, LibcAndTheLoaderStillRunAProgram) {
  output_of({tool_path(), "tables", "--write-sframe", folder_ / "libc.so.6", system_binary("libc.so.6")});
  write("/lib64/ld-linux-x86-64.so.2");
  const std::string user = program({"-Wl,--dynamic-linker=" + copy_, "-Wl,-rpath," + folder_.path()});
  EXPECT_THAT(output_of({copy_, "--list", user}), HasSubstr(folder_ / "libc.so.6"));
  EXPECT_EQ(output_of({user}), "0\n");
}

TEST_F(WriteSframe, ReplacesItsOwnTableWithoutGrowing) {
  const std::string original = program();
  write(original, "2");
  const std::string earlier = folder_.copy(copy_, "earlier");
  write(original);
  const std::string direct = contents_of(copy_);
  write(earlier);
  EXPECT_TRUE(contents_of(copy_) == direct);
}

TEST_F(WriteSframe, NeedsNoSectionHeaders) {
  const std::string original = program();
  std::string bytes = contents_of(original);
  bytes.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0').replace(offsetof(Elf64_Ehdr, e_shnum), 4, 4, '\0');
  folder_.write("program", bytes);
  expect_same_callers(original, copy_, write(original));
  EXPECT_EQ(output_of({copy_}), "3\n");
}

TEST_F(WriteSframe, BadInputGetsItsCauseAndChangesNothing) {
  const std::string original = program();
  const std::string bytes = contents_of(original);
  folder_.write("copy", "earlier");
  std::filesystem::create_symlink(original, folder_ / "link");
  output_of({"objcopy", "--only-keep-debug", original, folder_ / "debug"});
  output_of({"gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", folder_ / "bare"});
  const std::string riscv =
      std::string(bytes).replace(offsetof(Elf64_Ehdr, e_machine), 1, 1, static_cast<char>(EM_RISCV));
  const std::vector<std::pair<Words, std::string>> cases = {
      {{copy_, folder_ / "absent"}, "No such file"},
      {{copy_, folder_.write("text", "text")}, "not an ELF file"},
      {{copy_, folder_.write("cut", bytes.substr(0, bytes.size() - 100))}, "cut short"},
      {{copy_, folder_.write("riscv", riscv)}, "RISC-V"},
      {{copy_, folder_ / "debug"}, "only debug information"},
      {{copy_, folder_ / "bare"}, "no .eh_frame"},
      {{folder_ / "link", original}, "is the input"},
      {{folder_.path(), original}, "name a file with --write-sframe"},
      {{"", original}, "the name is empty"},
      {{copy_, original, original}, "name one file"},
      {{copy_, "--stats", original}, "only one of"},
      {{copy_, "--sframe-version", "1", original}, "--sframe-version"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Finished finished = tables(Words{"--write-sframe"} + arguments);
    EXPECT_EQ(finished.status, 2) << cause;
    EXPECT_THAT(finished.err, HasSubstr(cause));
  }
  EXPECT_EQ(contents_of(copy_), "earlier");
  EXPECT_TRUE(contents_of(original) == bytes);
}

TEST_F(WriteSframe, DamageNeverCrashesIt) {
  write(program());
  const std::string sound = contents_of(copy_);
  const auto binary = binary::Binary::open(copy_);
  Elf64_Ehdr header = {};
  binary->file().bytes().read(0, header);
  const Elf64_Shdr eh_frame = binary->sections().find(".eh_frame").header;
  const std::array<std::pair<uint64_t, uint64_t>, 4> parts = {{{0, sizeof header},
                                                               {header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)},
                                                               {header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)},
                                                               {eh_frame.sh_offset, eh_frame.sh_size}}};
  std::mt19937 random(1);
  for (unsigned round = 0; round < 120; ++round) {
    std::string bytes = sound;
    const auto [offset, size] = parts.at(round % parts.size());
    for (int i = 0; i < 3; ++i) bytes[offset + random() % size] = static_cast<char>(random());
    const std::string damaged = folder_.write("damaged", bytes);
    ASSERT_THAT(tables({"--write-sframe", folder_ / "out", damaged}).status, testing::AnyOf(0, 2)) << round;
    ASSERT_THAT(tables({"--stats", damaged}).status, testing::AnyOf(0, 2)) << round;
  }
}

}  // namespace
}  // namespace unspool::test
