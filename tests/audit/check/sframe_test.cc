// Tables as releases of binutils write them, and as written here from the format's description.

#include <gmock/gmock.h>

#include "audit/check/checked.h"
#include "audit/check/file_checker.h"
#include "harness/bytes.h"

namespace unspool::test {
namespace {

using check::check_file;
using check::FileFindings;
using testing::ElementsAre;
using testing::IsEmpty;

TEST(Sframe, TheAssemblersRowsAgree) {
  const FileFindings findings = check_file(Built("small.S", {"-Wa,--gsframe"}).path());
  EXPECT_EQ(findings.agreeing, 4) << text_of(findings);
}

TEST(Sframe, Version1TakesAnyCfaRegisterForRsp) {
  const Built library("small.S", {"-Wa,--gsframe", "-DCFA_ON_R10"});
  const char version = contents_of(library.path()).at(section_of(library.path(), ".sframe").offset + 2);
  if (version != 1) GTEST_SKIP() << "this assembler writes a later version";
  const FileFindings findings = check_file(library.path());
  EXPECT_THAT(library.wrong_rows(findings, ".sframe"),
              ElementsAre("pushed cfa: cfa=rsp+520 ra=[cfa-8] | cfa=rsp+528 ra=[cfa-8]"));
  EXPECT_EQ(findings.agreeing, 3);
}

// The wrong functions of a library in tests/unwind/tables/sframe, each with its first wrong rule. Stubs go by their
// section.
Words faults_of_release(const std::string& release) {
  const std::string path = source_path("tests/unwind/tables/sframe/x86_64-" + release + ".so");
  Words stub_sections = {".plt", ".plt.got"};
  if (release.ends_with("ibt")) stub_sections.emplace_back(".plt.sec");
  Words faults;
  for (const auto& [function, rows] : check_file(path).mismatches) {
    EXPECT_EQ(function.table, std::string(".sframe")) << function.name;
    std::string name = function.name;
    for (const std::string& stubs : stub_sections) {
      const FileRange section = section_of(path, stubs);
      if (rows.at(0).address - section.address < section.size) name = stubs;
    }
    faults.push_back(name + " " + rows.at(0).subject);
  }
  return faults;
}

TEST(Sframe, EachReleasesWrongRowsAreCaughtAndNoOthers) {
  EXPECT_THAT(faults_of_release("2.40"), ElementsAre("cfa_on_r10 cfa", "ra_lower ra", "outermost rbp"));
  EXPECT_THAT(faults_of_release("2.40-ibt"),
              ElementsAre(".plt cfa", ".plt.sec cfa", "cfa_on_r10 cfa", "ra_lower ra", "outermost rbp"));
  EXPECT_THAT(faults_of_release("2.43"), ElementsAre("ra_in_register ra", "ra_lower ra", "outermost rbp"));
  EXPECT_THAT(faults_of_release("2.45.1"), ElementsAre(".plt.got cfa", "ra_in_register ra", "ra_lower ra"));
  EXPECT_THAT(faults_of_release("2.46.1"), ElementsAre(".plt.got cfa"));
  EXPECT_THAT(faults_of_release("2.46.1-ibt"), ElementsAre(".plt.got cfa"));
}

TEST(Sframe, TheLinkersEntryThatReachesPastItsStubsIsCaught) {
  const FileFindings findings = check_file(source_path("tests/unwind/tables/sframe/x86_64-2.40-ibt.so"));
  EXPECT_THAT(text_of(findings), testing::HasSubstr("overlap in .sframe: 0x2b0..0x2d0 and 0x2c0..0x2dc framed"));
}

struct Descriptor {
  std::string function;
  uint32_t size = 0;
  Words rows;  // in hex, with starts of one byte
  bool flexible = false;
};

constexpr uint8_t sorted = 1;
constexpr uint8_t field_relative = 4;

const Descriptor framed = {"framed", 13, {"00 03 08", "01 05 10 f0", "04 04 10 f0", "0c 03 08"}};
const Descriptor frameless = {"frameless", 19, {"00 03 08", "07 23 0802", "0b 23 1002", "12 03 08"}};

class GeneratedSframe : public testing::Test {
 protected:
  // The table as it must be at `offset` in the section.
  Bytes table(uint8_t version, uint8_t flags, const std::vector<Descriptor>& descriptors, uint64_t offset = 0) const {
    constexpr unsigned header_size = 28;
    Bytes index;
    Bytes area;
    uint64_t row_count = 0;
    for (const auto& [function, size, rows, flexible] : descriptors) {
      const uint64_t base = room_.address + offset + (flags == sorted ? 0 : header_size + index.size());
      index = index + little_endian(library_.address_of(function) - base, version == 3 ? 8 : 4) +
              little_endian(size, 4) + little_endian(area.size(), 4);
      if (version == 3) area = area + little_endian(rows.size(), 2) + Bytes{0, flexible, 0};
      if (version != 3) index = index + little_endian(rows.size(), 4) + hex("00 00 0000");
      for (const std::string& row : rows) area = area + hex(row);
      row_count += rows.size();
    }
    return Bytes{0xe2, 0xde, version, flags, 3, 0, 0xf8, 0} + little_endian(descriptors.size(), 4) +
           little_endian(row_count, 4) + little_endian(area.size(), 4) + little_endian(0, 4) +
           little_endian(index.size(), 4) + index + area;
  }

  // .eh_frame adds two functions that agree.
  FileFindings check_with(const Bytes& section) const {
    std::string file = contents_of(library_.path());
    std::ranges::copy(section, file.begin() + room_.offset);
    file.replace(file.rfind(".room00"), 7, ".sframe");
    return check_file(library_.folder().write("with_sframe", file));
  }

  Words wrong_rows(const Bytes& section) const { return library_.wrong_rows(check_with(section), ".sframe"); }

 private:
  Built library_{"small.S", {"-DROOM_FOR_SFRAME"}};
  FileRange room_ = section_of(library_.path(), ".room00");
};

TEST_F(GeneratedSframe, EachVersionAgreesWhenRightAndMismatchesWhenWrong) {
  Descriptor wrong = framed;
  wrong.rows[2] = "04 04 10 e8";
  const std::pair<uint8_t, uint8_t> layouts[] = {
      {2, sorted}, {2, sorted | field_relative}, {3, sorted | field_relative}};
  for (const auto& [version, flags] : layouts) {
    EXPECT_EQ(check_with(table(version, flags, {framed, frameless})).agreeing, 4);
    EXPECT_THAT(wrong_rows(table(version, flags, {wrong, frameless})),
                ElementsAre("framed+4 rbp: cfa=rbp+16 rbp=[cfa-24] ra=[cfa-8] | cfa=rbp+16 rbp=[cfa-16] ra=[cfa-8]"));
  }
}

TEST_F(GeneratedSframe, FlexibleRowsNameAnyRegister) {
  const Descriptor on_rbp = {
      "framed", 13, {"00 04 39 08", "01 0a 39 10 00 02 f0", "04 0a 31 10 00 33 00", "0c 04 39 08"}, true};
  Descriptor on_r10 = {
      "frameless", 19, {"00 04 39 08", "07 24 3900 0802", "0a 24 5100 0802", "12 08 39 08 02 f8"}, true};
  EXPECT_EQ(check_with(table(3, sorted | field_relative, {on_rbp, on_r10})).agreeing, 4);
  on_r10.rows[2] = "0a 24 5900 0802";
  EXPECT_THAT(wrong_rows(table(3, sorted | field_relative, {on_rbp, on_r10})),
              ElementsAre("frameless+10 cfa: cfa=r11+520 ra=[cfa-8] | cfa=rsp+520 ra=[cfa-8]",
                          "pushed cfa: cfa=r11+520 ra=[cfa-8] | cfa=rsp+528 ra=[cfa-8]"));
}

TEST_F(GeneratedSframe, TablesThatALinkerOnlyConcatenatedAreAllRead) {
  Bytes first = table(2, 0, {framed});
  first.resize((first.size() + 7) / 8 * 8);
  EXPECT_EQ(check_with(first + table(2, 0, {frameless}, first.size())).agreeing, 4);
}

TEST_F(GeneratedSframe, AnUnknownTableCostsOnlyThoseFromItOn) {
  Bytes first = table(2, 0, {framed});
  first.resize((first.size() + 7) / 8 * 8);
  const FileFindings findings = check_with(first + table(4, 0, {frameless}, first.size()));
  EXPECT_THAT(findings.damage, ElementsAre(".sframe from 0x40 on is of an unknown version (4), and is ignored"));
  EXPECT_EQ(findings.agreeing, 3);
}

TEST_F(GeneratedSframe, AnUnknownVersionOrFlagIsReportedAndIgnored) {
  const std::pair<Bytes, std::string> cases[] = {
      {table(4, sorted, {framed}), ".sframe is of an unknown version (4), and is ignored"},
      {table(2, sorted | 8, {framed}), ".sframe has unknown flags (0x9), and is ignored"}};
  for (const auto& [section, note] : cases) {
    const FileFindings findings = check_with(section);
    EXPECT_THAT(findings.damage, ElementsAre(note));
    EXPECT_EQ(findings.agreeing, 2);
  }
}

TEST_F(GeneratedSframe, RowsOutOfOrderCostOneFunction) {
  Descriptor shuffled = framed;
  std::swap(shuffled.rows[1], shuffled.rows[2]);
  const FileFindings findings = check_with(table(2, sorted, {shuffled, frameless}));
  EXPECT_EQ(findings.undecided.size(), 1);
  EXPECT_EQ(findings.agreeing, 3);
  EXPECT_THAT(findings.mismatches, IsEmpty());
}

}  // namespace
}  // namespace unspool::test
