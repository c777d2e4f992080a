#include "unwind/tables/expression.h"

#include <gtest/gtest.h>

#include "harness/bytes.h"
#include "unwind/bytes/cursor.h"

namespace unspool::test {
namespace {

// Register n holds 0x100 * n up to 16, and the only readable word is at 0x700.
struct Frame final : FrameContext {
  bool read_register(uint64_t number, uint64_t& value) const override {
    value = 0x100 * number;
    return number <= 16;
  }
  bool read_word(uint64_t address, uint64_t& value) const override {
    value = 0x1122334455667788;
    return address == 0x700;
  }
  uint64_t load_bias() const override { return 0x5000; }
};

EvaluationError error_of(const Bytes& expression) {
  uint64_t result = 0;
  return evaluate_expression(region_of(expression, 0x40), Frame(), nullptr, result);
}

TEST(Expression, HasEveryOperator) {
  const std::pair<const char*, int64_t> cases[] = {
      {"", 0x9000},
      {"96", 0x9000},
      {"30", 0},
      {"4f", 31},                       // the CFA, nop, lit
      {"03 1000000000000000", 0x5010},  // addr
      {"08 ff", 255},
      {"09 ff", -1},
      {"0a feff", 65534},
      {"0b feff", -2},
      {"0c fdffffff", 0xfffffffd},
      {"0d fdffffff", -3},
      {"0e 0100000000000001", 0x100000000000001},
      {"0f fcffffffffffffff", -4},
      {"10 e58e26", 624485},
      {"11 c0bb78", -123456},
      {"53", 0x300},
      {"90 10", 0x1000},
      {"76 78", 0x5f8},
      {"92 10 01", 0x1001},  // reg, regx, breg, bregx
      {"57 06", 0x1122334455667788},
      {"57 94 01", 0x88},
      {"57 94 04", 0x55667788},  // deref, deref_size
      {"33 12 1e", 9},
      {"31 32 13", 1},
      {"31 32 14", 1},
      {"31 32 33 15 02", 1},
      {"31 35 16 1c", 4},  // dup to swap
      {"31 32 33 17", 2},
      {"31 32 33 17 13", 1},
      {"31 32 33 17 13 13", 3},  // rot
      {"09 fb 19", 5},
      {"35 19", 5},
      {"35 1f", -5},
      {"35 20", -6},  // abs, neg, not
      {"3c 3a 1a", 8},
      {"3c 3a 21", 14},
      {"3c 3a 27", 6},  // and, or, xor
      {"33 34 22", 7},
      {"33 34 1c", -1},
      {"33 23 8001", 131},  // plus, minus, plus_uconst
      {"09 f9 32 1b", -3},
      {"37 33 1d", 1},
      {"31 08 3f 24 09 ff 1b", INT64_MIN},  // div, mod
      {"33 32 24", 12},
      {"09 ff 08 3c 25", 15},
      {"09 f0 32 26", -4},  // shl, shr, shra
      {"31 08 40 24", 0},
      {"09 ff 08 40 25", 0},
      {"09 f0 08 40 26", -1},  // by the whole width
      {"31 2f 0100 32", 1},
      {"31 31 28 0100 32", 1},
      {"31 30 28 0100 32", 2},                        // skip, bra
      {"30 35 16 23 02 16 31 1c 12 28 f6ff 13", 10},  // adds 2 five times
  };
  for (const auto& [text, expected] : cases) {
    const Bytes expression = hex(text);
    const uint64_t cfa = 0x9000;
    uint64_t result = 0;
    EXPECT_EQ(evaluate_expression(region_of(expression, 0x40), Frame(), &cfa, result), EvaluationError::none) << text;
    EXPECT_EQ(static_cast<int64_t>(result), expected) << text;
  }
}

TEST(Expression, ComparesAsSigned) {
  for (const int left : {-1, 0, 1}) {
    const bool eq_ge_gt_le_lt_ne[] = {left == 0, left >= 0, left > 0, left <= 0, left < 0, left != 0};
    for (unsigned i = 0; i < 6; ++i) {
      const Bytes expression = hex("09") + little_endian(left, 1) + hex("30") + little_endian(0x29 + i, 1);
      uint64_t result = 2;
      evaluate_expression(region_of(expression), Frame(), nullptr, result);
      EXPECT_EQ(result, eq_ge_gt_le_lt_ne[i] ? 1 : 0) << left << " by operator " << i;
    }
  }
}

TEST(Expression, GivesItsFirstError) {
  for (const char* text : {"", "13", "31 22", "31 16", "31 32 17", "31 15 01", "31 30 1b", "31 30 1d", "0c 0102", "76",
                           "57 94 00", "57 94 09", "31 2f fdff", "31 2f 0100", "31 2f f0ff", "31 31 e0", "06"}) {
    EXPECT_EQ(error_of(hex(text)), EvaluationError::malformed) << text;
  }
  EXPECT_EQ(error_of(hex("6f 06")), EvaluationError::unknown_register);
  EXPECT_EQ(error_of(hex("56 06 13 13")), EvaluationError::unreadable_memory);
}

TEST(Expression, IsBoundedInDepthAndSteps) {
  EXPECT_EQ(error_of(Bytes(max_expression_depth, 0x30)), EvaluationError::none);
  EXPECT_EQ(error_of(Bytes(max_expression_depth + 1, 0x30)), EvaluationError::malformed);
  EXPECT_EQ(error_of(hex("30") + Bytes(max_expression_steps - 1, 0x96)), EvaluationError::none);
  EXPECT_EQ(error_of(hex("30") + Bytes(max_expression_steps, 0x96)), EvaluationError::malformed);
}

TEST(Cursor, ReadsNumbersToTheirLimitsAndStaysFailed) {
  const Bytes bytes = hex("ffffffffffffffffff01 8080808080808080807f 010203");
  Cursor cursor(region_of(bytes));
  EXPECT_EQ(cursor.uleb(), UINT64_MAX);
  EXPECT_EQ(cursor.sleb(), INT64_MIN);
  EXPECT_TRUE(cursor.ok());
  EXPECT_EQ(cursor.u32(), 0);
  EXPECT_EQ(cursor.u8(), 0);
  EXPECT_FALSE(cursor.ok());

  const Bytes endless(20, 0x80);
  Cursor number(region_of(endless));
  Cursor text(region_of(endless));
  number.uleb();
  text.zero_terminated();
  EXPECT_FALSE(number.ok() || text.ok());
}

TEST(Region, DoesNotWrapRound) {
  const Bytes bytes(16);
  const Region region = region_of(bytes, 0x100);
  EXPECT_TRUE(region.contains(0x108, 8));
  EXPECT_FALSE(region.contains(0x109, 8));
  EXPECT_FALSE(region.contains(0xff, 2));
  EXPECT_FALSE(region.contains(0x108, UINT64_MAX));
  EXPECT_EQ(region.from(0x10f, UINT64_MAX).size, 1);
  EXPECT_TRUE(region.from(0x110).empty());
}

}  // namespace
}  // namespace unspool::test
