// The bytes of tables, against ones worked out by hand from the format's description.

#include <gmock/gmock.h>

#include "audit/tables/sframe_encoder.h"
#include "harness/bytes.h"
#include "support/failure.h"

namespace unspool::test {
namespace {

using audit::Machine;
using audit::RuleSpan;
using audit::SframeEncoder;
using Kind = Rule::Kind;

constexpr Machine x86_64 = Machine::of<X86_64>();
constexpr Machine aarch64 = {.sp = 31, .fp = 29, .return_column = 30, .sframe_abi = 2};
constexpr Rule same = {Kind::same_value, 0, 0};

Rule on(uint8_t base, int32_t offset) { return {Kind::is_register, base, offset}; }
Rule saved(int32_t offset) { return {Kind::at_cfa, 0, offset}; }

SframeEncoder encoded(const Machine& machine, unsigned version, const std::vector<RuleSpan>& spans, Cie cie = {}) {
  SframeEncoder table(machine, version);
  for (const RuleSpan& span : spans) EXPECT_STREQ(table.obstacle(span.rule), nullptr);
  table.add(spans, cie);
  return table;
}

const std::vector<RuleSpan> framed = {{{0x1210, 0x1211}, {on(7, 8), saved(-8), same}},
                                      {{0x1211, 0x121f}, {on(7, 16), saved(-8), saved(-16)}},
                                      {{0x121f, 0x1238}, {on(6, 16), saved(-8), saved(-16)}}};

TEST(SframeEncoder, WritesBothVersions) {
  const Bytes rows = hex("00 03 08  01 05 10 f0  0f 04 10 f0");
  EXPECT_EQ(encoded(x86_64, 3, framed).bytes(0x2000),
            hex("e2de 03 05 03 00 f8 00 01000000 03000000 10000000 00000000 10000000") +
                hex("f4f1ffffffffffff 28000000 00000000  0300 00 00 00") + rows);
  EXPECT_EQ(encoded(x86_64, 2, framed).bytes(0x2000),
            hex("e2de 02 05 03 00 f8 00 01000000 03000000 0b000000 00000000 14000000") +
                hex("f4f1ffff 28000000 00000000 03000000 00 00 0000") + rows);
}

TEST(SframeEncoder, RefusesCodeThatVersion2CannotReach) {
  EXPECT_THROW(encoded(x86_64, 2, framed).bytes(0x90000000), Failure);
  EXPECT_NO_THROW(encoded(x86_64, 3, framed).bytes(0x90000000));
}

TEST(SframeEncoder, GivesALinkRegisterItsOwnWordAndMarksSigning) {
  const std::vector<RuleSpan> spans = {{{0x1000, 0x1004}, {on(31, 0), same, same}},
                                       {{0x1004, 0x1008}, {on(31, 16), saved(-16), same, true, true}},
                                       {{0x1008, 0x100c}, {on(29, 32), saved(-24), saved(-32), true, true}}};
  EXPECT_EQ(encoded(aarch64, 2, spans, {.signs_with_key_b = true}).bytes(0),
            hex("e2de 02 05 02 00 00 00 01000000 03000000 0c000000 00000000 14000000") +
                hex("e40f0000 0c000000 00000000 03000000 20 00 0000") + hex("00 03 00  04 85 10 f0  08 86 20 e8 e0"));
}

TEST(SframeEncoder, NeverLetsALoneSavedFpReadAsTheReturnAddress) {
  const RuleSpan span = {{0x1000, 0x1004}, {on(31, 16), same, saved(-16)}};
  EXPECT_STREQ(SframeEncoder(aarch64, 2).obstacle(span.rule), "a flexible rule needs version 3");
  const Bytes table = encoded(aarch64, 3, {span}).bytes(0);
  EXPECT_EQ(Bytes(table.begin() + 44, table.end()), hex("0100 00 01 00  00 0a f9 10 00 02 f0"));
}

}  // namespace
}  // namespace unspool::test
