// Tables that no compiler here writes, with the rows that the DWARF standard and the LSB give for them.

#include <gmock/gmock.h>

#include <random>

#include "audit/check/row_text.h"
#include "harness/bytes.h"
#include "unwind/tables/find_row.h"
#include "unwind/tables/list_rows.h"

namespace unspool::test {
namespace {

using testing::ElementsAre;
using Format = FrameSection::Format;

constexpr uint64_t section_address = 0x1000;
constexpr uint64_t function = 0x2000;

// One CIE and one FDE. By default the function has 0x20000 bytes, and starts with cfa=rsp+8 ra=[cfa-8].
struct Table {
  Format format = Format::eh_frame;
  bool long_lengths = false;
  Bytes cie = hex("01 00 01 78 10");  // version, augmentation, code and data alignment, return column
  Bytes range = little_endian(function, 8) + little_endian(0x20000, 8);
  Bytes program;

  Bytes entry(uint64_t id, const Bytes& body) const {
    const unsigned width = long_lengths ? 8 : 4;
    return hex(long_lengths ? "ffffffff" : "") + little_endian(width + body.size(), width) + little_endian(id, width) +
           body;
  }
  Bytes cie_entry() const { return entry(format == Format::eh_frame ? 0 : UINT64_MAX, cie + hex("0c0708 9001")); }
  uint64_t range_address() const { return section_address + cie_entry().size() + (long_lengths ? 20 : 8); }
  Bytes bytes() const {
    const uint64_t cie_pointer = format == Format::eh_frame ? cie_entry().size() + (long_lengths ? 12 : 4) : 0;
    return cie_entry() + entry(cie_pointer, range + program);
  }
};

struct Parsed {
  explicit Parsed(const Table& table, const ElfImage* image = nullptr)
      : bytes(table.bytes()),
        section{region_of(bytes, section_address), table.format, image},
        error(section.parse_fde(table.cie_entry().size(), fde)) {}

  Bytes bytes;
  FrameSection section;
  Fde fde = {};
  TableError error;
};

// Each row as "OFFSET RULES", then the error if there is one. Lookups must give the same.
std::vector<std::string> rows_of(const Table& table) {
  const Parsed parsed(table);
  if (parsed.error != TableError::none) return {describe(parsed.error)};
  std::vector<std::string> rows;
  uint64_t reached = parsed.fde.start;
  Row found;
  const TableError error =
      list_rows<Row>(parsed.section, parsed.fde, [&](uint64_t start, uint64_t end, const Row& row) {
        const std::string text = check::row_text(EM_X86_64, row);
        for (const uint64_t pc : {start, end - 1}) {
          EXPECT_EQ(find_row(parsed.section, parsed.fde, pc, found), TableError::none);
          EXPECT_EQ(check::row_text(EM_X86_64, found), text);
        }
        rows.push_back(std::to_string(start - function) + " " + text);
        reached = end;
      });
  if (error != TableError::none) {
    EXPECT_EQ(find_row(parsed.section, parsed.fde, reached, found), error);
    rows.emplace_back(describe(error));
  }
  return rows;
}

std::vector<std::string> rows_of(const std::string& program) { return rows_of(Table{.program = hex(program)}); }

TEST(CfaProgram, RunsEveryOpcodeThatEditsARow) {
  const std::pair<const char*, const char*> cases[] = {
      {"00 2e 10", "cfa=rsp+8 ra=[cfa-8]"},  // nop, GNU_args_size
      {"83 02", "cfa=rsp+8 rbx=[cfa-16] ra=[cfa-8]"},
      {"05 03 8001", "cfa=rsp+8 rbx=[cfa-1024] ra=[cfa-8]"},
      {"11 03 7e", "cfa=rsp+8 rbx=[cfa+16] ra=[cfa-8]"},
      {"2f 03 02", "cfa=rsp+8 rbx=[cfa+16] ra=[cfa-8]"},
      {"14 03 02", "cfa=rsp+8 rbx=cfa-16 ra=[cfa-8]"},
      {"15 03 7e", "cfa=rsp+8 rbx=cfa+16 ra=[cfa-8]"},
      {"83 02 90 03 c3 d0", "cfa=rsp+8 ra=[cfa-8]"},
      {"83 02 90 03 06 03 06 10", "cfa=rsp+8 ra=[cfa-8]"},
      {"07 10", "cfa=rsp+8 ra=undefined"},
      {"08 03", "cfa=rsp+8 rbx=same ra=[cfa-8]"},
      {"09 10 05", "cfa=rsp+8 ra=rdi"},
      {"0c 06 10", "cfa=rbp+16 ra=[cfa-8]"},
      {"12 06 7d", "cfa=rbp+24 ra=[cfa-8]"},
      {"0d 03", "cfa=rbx+8 ra=[cfa-8]"},
      {"0e 8002", "cfa=rsp+256 ra=[cfa-8]"},
      {"13 7c", "cfa=rsp+32 ra=[cfa-8]"},
      {"0f 03 767806", "cfa=expr(767806) ra=[cfa-8]"},
      {"0f 03 767806 0d 06", "cfa=rbp+8 ra=[cfa-8]"},
      {"10 06 02 7600", "cfa=rsp+8 rbp=[expr(7600)] ra=[cfa-8]"},
      {"16 06 02 7600", "cfa=rsp+8 rbp=expr(7600) ra=[cfa-8]"},
      {"2d", "cfa=rsp+8 ra=[cfa-8] signed"},
      {"2d 2c", "cfa=rsp+8 ra=[cfa-8]"},
      {"05 e807 02 06 e807", "cfa=rsp+8 ra=[cfa-8]"},  // column 1000
  };
  for (const auto& [program, row] : cases)
    EXPECT_THAT(rows_of(program), ElementsAre("0 " + std::string(row))) << program;
}

TEST(CfaProgram, RunsEveryOpcodeThatMovesOn) {
  const std::pair<const char*, int> cases[] = {{"7f", 63},
                                               {"40 02 ff", 255},
                                               {"03 0180", 32769},
                                               {"04 00000100", 65536},
                                               {"1d 0500000000000000", 5},
                                               {"01 0720000000000000", 7}};
  for (const auto& [advance, offset] : cases) {
    EXPECT_THAT(rows_of(advance + std::string("0e10")),
                ElementsAre("0 cfa=rsp+8 ra=[cfa-8]", std::to_string(offset) + " cfa=rsp+16 ra=[cfa-8]"));
  }
  EXPECT_THAT(rows_of(Table{.cie = hex("01 00 04 7c 10"), .program = hex("43 0e10")}),
              ElementsAre("0 cfa=rsp+8 ra=[cfa-4]", "12 cfa=rsp+16 ra=[cfa-4]"));
}

TEST(CfaProgram, RefusesWhatCannotBeRun) {
  EXPECT_THAT(rows_of("41 3f"), ElementsAre("0 cfa=rsp+8 ra=[cfa-8]", describe(TableError::bad_opcode)));
  for (const char* program :
       {"0c 07", "0e 8080808010", "0f 05 00", "01 0010000000000000", "1d ffffffffffffffff", "03 01"}) {
    EXPECT_THAT(rows_of(program), ElementsAre(describe(TableError::bad_operand))) << program;
  }
  EXPECT_THAT(rows_of("0a 0b 0b"), ElementsAre(describe(TableError::bad_nesting)));
  EXPECT_THAT(rows_of(Table{.program = Bytes(max_remembered_states + 1, 0x0a)}),
              ElementsAre(describe(TableError::bad_nesting)));
  EXPECT_THAT(rows_of(Table{.program = Bytes(max_remembered_states, 0x0a)}), ElementsAre("0 cfa=rsp+8 ra=[cfa-8]"));
}

TEST(CfaProgram, RestoresNestedStates) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Table table;
    std::vector<std::pair<uint8_t, uint8_t>> states = {{8, 1}};  // the CFA's offset and the return address's slot
    std::vector<std::string> expected;
    while (expected.size() < 20) {
      const auto number = static_cast<uint8_t>(1 + random() % 100);
      const auto choice = random() % 5;
      if (choice == 0) {
        table.program.push_back(0x0a);
        states.push_back(states.back());
      } else if (choice == 1 && states.size() > 1) {
        table.program.push_back(0x0b);
        states.pop_back();
      } else if (choice < 4) {
        table.program = table.program + Bytes{choice == 2 ? uint8_t{0x0e} : uint8_t{0x90}, number};
        (choice == 2 ? states.back().first : states.back().second) = number;
      } else {
        expected.push_back(std::to_string(expected.size()) + " cfa=rsp+" + std::to_string(states.back().first) +
                           " ra=[cfa-" + std::to_string(8 * states.back().second) + "]");
        if (expected.size() < 20) table.program.push_back(0x41);
      }
    }
    ASSERT_EQ(rows_of(table), expected);
  }
}

TEST(Cie, IsReadInEveryVersionAugmentationAndWidth) {
  struct Case {
    Bytes cie;
    const char* fde_data = "";
    bool signal_frame = false;
    uint64_t lsda = 0;
  };
  const auto augmented = [](const char* letters, const char* data) {
    return hex("01") + bytes_of(letters) + hex("00 01 78 10") + little_endian(hex(data).size(), 1) + hex(data);
  };
  const Case cases[] = {
      {hex("01 00 01 78 10")},
      {hex("03 00 01 78 9000")},
      {hex("04 00 08 00 01 78 10")},
      {hex("01 6568 00 1122334455667788 01 78 10")},  // "eh"
      {hex("01 53 00 01 78 10"), "", true},           // "S"
      {augmented("z", ""), "02 ffff"},
      {augmented("zRS", "04"), "00", true},
      {augmented("zBGRS", "04"), "00", true},
      {augmented("zPLR", "9b 11223344 03 04"), "04 78563412", false, 0x12345678},
      {augmented("zPLR", "ff 42 04"), "02 1000", false, function + 0x10},
      {augmented("zRX", "04 ffff"), "01 ff"},
  };
  for (const Case& each : cases) {
    for (const Format format : {Format::eh_frame, Format::debug_frame}) {
      for (const bool long_lengths : {false, true}) {
        SCOPED_TRACE(testing::PrintToString(each.cie));
        const Table table = {.format = format,
                             .long_lengths = long_lengths,
                             .cie = each.cie,
                             .program = hex(each.fde_data) + hex("41 0e10")};
        ASSERT_THAT(rows_of(table), ElementsAre("0 cfa=rsp+8 ra=[cfa-8]", "1 cfa=rsp+16 ra=[cfa-8]"));
        const Parsed parsed(table);
        EXPECT_EQ(parsed.fde.cie.signal_frame, each.signal_frame);
        EXPECT_EQ(parsed.section.lsda(parsed.fde), each.lsda);
      }
    }
  }
}

TEST(Cie, OfAnUnknownKindIsRefused) {
  for (const char* cie : {"02 00 01 78 10", "04 00 04 00 01 78 10", "01 58 00 01 78 10", "01 00 01 78 60",
                          "01 7a52 00 01 78 10 00", "01 7a 00 01 78 10 7f"}) {
    EXPECT_EQ(Parsed({.cie = hex(cie)}).error, TableError::bad_cie) << cie;
  }
}

Table with_encoding(unsigned encoding) {
  return {.cie = hex("01 7a52 00 01 78 10 01") + little_endian(encoding, 1), .program = hex("00")};
}

// The LEB128 formats are padded to three bytes.
Bytes in_format(unsigned format, uint64_t value) {
  if ((format & 7) == 1)
    return little_endian(0x8080 | (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000), 3);
  return little_endian(value, (format & 7) == 2 ? 2 : ((format & 7) == 3 ? 4 : 8));
}

TEST(PointerEncoding, HasEveryFormatOnEveryBase) {
  for (const unsigned format : {0x0, 0x1, 0x2, 0x3, 0x4, 0x8, 0x9, 0xa, 0xb, 0xc}) {
    for (const unsigned base : {0x00, 0x10, 0x20, 0x30, 0x40}) {
      Table table = with_encoding(base | format);
      const uint64_t start = format >= 8 ? 0x800 : 0xf000;  // before the section, or with the top of 16 bits set
      table.range = in_format(format, start - (base == 0x10 ? table.range_address() : 0)) + in_format(format, 0x123);
      const Parsed parsed(table);
      ASSERT_EQ(parsed.error, TableError::none) << (base | format);
      EXPECT_EQ(parsed.fde.start, start) << (base | format);
      EXPECT_EQ(parsed.fde.end, start + 0x123) << (base | format);
    }
  }
  for (const unsigned unknown : {0x05, 0x0f, 0x64, 0xff})
    EXPECT_EQ(Parsed(with_encoding(unknown)).error, TableError::bad_pointer);
}

TEST(PointerEncoding, MayBeAlignedOrIndirect) {
  Table aligned = with_encoding(0x50);
  aligned.range = Bytes(-aligned.range_address() % 8, 0xee) + aligned.range;
  EXPECT_EQ(Parsed(aligned).fde.start, function);

  const uint64_t slot = 0x4321;
  const Elf64_Phdr load = {
      .p_type = PT_LOAD, .p_flags = PF_R, .p_vaddr = reinterpret_cast<uint64_t>(&slot), .p_filesz = 8};
  const ElfImage image = ElfImage::from_memory({reinterpret_cast<const uint8_t*>(&load), sizeof load}, 0, 0);
  Table indirect = with_encoding(0x84);
  EXPECT_EQ(Parsed(indirect, &image).error, TableError::bad_pointer);
  indirect.range = little_endian(load.p_vaddr, 8) + little_endian(1, 8);
  EXPECT_EQ(Parsed(indirect, &image).fde.start, slot);
  EXPECT_EQ(Parsed(indirect).error, TableError::bad_pointer);
}

}  // namespace
}  // namespace unspool::test
