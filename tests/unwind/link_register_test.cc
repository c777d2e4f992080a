// One step of the walker where calls use a link register, over code whose table is missing or wrong.

#include <gtest/gtest.h>

#include <optional>

#include "unwind/arch/architectures.h"
#include "unwind/fakes.h"

namespace unspool::test {
namespace {

constexpr uint64_t code_start = 0x1000;
constexpr uint64_t elsewhere = 0x9000;  // in code that cannot be read, so any frame could return there
constexpr uint64_t in_link = elsewhere + 4;
constexpr uint64_t on_stack = elsewhere + 8;

// Each of `rows` holds from its offset on.
struct Function {
  Bytes bytes;
  std::vector<std::pair<uint64_t, Row>> rows;

  static PackedRule cached(uint64_t /*pc*/, bool /*interrupted*/) { return {}; }
  static void cache(uint64_t /*pc*/, PackedRule /*rule*/) {}
  CodeSite locate(uint64_t address) const {
    return {true, address < elsewhere ? region_of(bytes, code_start) : Region{}};
  }

  TableLookup find_row(uint64_t address, Row& row) const {
    for (const auto& [offset, candidate] : rows) {
      if (address >= code_start + offset) row = candidate;
    }
    return rows.empty() ? TableLookup{} : TableLookup{TableError::none};
  }
};

template <class Arch>
Row row_on(uint8_t base, int32_t size, std::optional<int32_t> link_slot = std::nullopt) {
  Row row;
  row.reset(Arch::return_column);
  row.cfa = {CfaRule::Kind::register_offset, base, size, 0};
  if (link_slot) row.set(Arch::return_column, {Rule::Kind::at_cfa, 0, *link_slot});
  return row;
}

// The caller's pc and the size of the frame, or zeros. Every word of the stack is a return address.
using Caller = std::pair<uint64_t, uint64_t>;

template <class Arch>
Caller caller_at(Function function, uint64_t offset) {
  constexpr uint64_t stack_size = 16384;
  FakeStack stack(stack_size);
  for (uint64_t at = 0; at < stack_size; at += 8) stack.write(FakeStack::base + at, on_stack);
  const Frame frame = {code_start + offset, FakeStack::base, FakeStack::base + 512, Method::context, true};
  Registers<Arch> registers = {};
  registers.set(0, frame.fp);
  registers.set(Arch::return_column, in_link);
  SearchSpace<Arch> space;
  const Step step =
      CallerSearch<Arch, FakeStack, Function>({frame, &registers, stack, function, frame.sp}, space).run();
  return step.found() ? Caller{step.caller.pc, step.caller.sp - frame.sp} : Caller{};
}

TEST(LinkRegister, AnEmptyTableOverALazyResolver) {
  const Function resolver = {hex("4111"    //  0 addi sp, sp, -16
                                 "06e4"    //  2 sd ra, 8(sp)
                                 "0296"    //  4 jalr a2
                                 "2a83"    //  6 mv t1, a0
                                 "a260"    //  8 ld ra, 8(sp)
                                 "4101"    // 10 addi sp, sp, 16
                                 "0283"),  // 12 jr t1
                             {{0, row_on<RiscV64>(RiscV64::sp, 0)}}};
  EXPECT_EQ(caller_at<RiscV64>(resolver, 0), Caller(in_link, 0));
  EXPECT_EQ(caller_at<RiscV64>(resolver, 2), Caller(in_link, 16));
  EXPECT_EQ(caller_at<RiscV64>(resolver, 6), Caller(on_stack, 16));
  EXPECT_EQ(caller_at<RiscV64>(resolver, 10), Caller(in_link, 16));
  EXPECT_EQ(caller_at<RiscV64>(resolver, 12), Caller(in_link, 0));
}

TEST(LinkRegister, ATableThatLeavesOutWhatThePltPushed) {
  const Function resolver = {hex("1f2003d5"    //  0 nop
                                 "00010094"    //  4 bl
                                 "f17bc1a8"    //  8 ldp x17, x30, [sp], 16
                                 "00021fd6"),  // 12 br x16
                             {{0, row_on<AArch64>(AArch64::sp, 0)},
                              {4, row_on<AArch64>(AArch64::sp, 0, 8)},
                              {12, row_on<AArch64>(AArch64::sp, 0)}}};
  for (const uint64_t offset : {0, 4, 8}) EXPECT_EQ(caller_at<AArch64>(resolver, offset), Caller(on_stack, 16));
  EXPECT_EQ(caller_at<AArch64>(resolver, 12), Caller(in_link, 0));
}

TEST(LinkRegister, TheEntryStubEndsWithItsCallToAbort) {
  const Bytes code = hex("1f2003d5 00010094 00010094 00008052 c0035fd6");  // nop; bl; bl; mov w0, 0; ret
  EXPECT_TRUE(is_in_entry_stub<AArch64>(region_of(code, code_start), code_start, code_start + 11));
  EXPECT_FALSE(is_in_entry_stub<AArch64>(region_of(code, code_start), code_start, code_start + 12));
}

TEST(LinkRegister, ACfaInASavedContextIsNoStackPointer) {
  const Function setcontext = {hex("5f000091 00021fd6"), {{0, row_on<AArch64>(0, 0, 424)}}};  // mov sp, x2; br x16
  EXPECT_EQ(caller_at<AArch64>(setcontext, 0), Caller());
}

TEST(LinkRegister, APrologueThatTheTableDescribesOnlyAtItsEnd) {
  const Function never_returns = {hex("fd7bbea9"    //  0 stp x29, x30, [sp, -32]!
                                      "f30b00f9"    //  4 str x19, [sp, 16]
                                      "00010094"),  //  8 bl
                                  {{0, row_on<AArch64>(AArch64::sp, 0)}, {8, row_on<AArch64>(AArch64::sp, 32, -24)}}};
  EXPECT_EQ(caller_at<AArch64>(never_returns, 0), Caller(in_link, 0));
  EXPECT_EQ(caller_at<AArch64>(never_returns, 4), Caller(on_stack, 32));
}

TEST(LinkRegister, AnEpilogueThatTheTableDoesNotDescribe) {
  const Function function = {hex("fd7b41a9"    //  0 ldp x29, x30, [sp, 16]
                                 "ff830091"    //  4 add sp, sp, 32
                                 "00008052"    //  8 mov w0, 0
                                 "c0035fd6"),  // 12 ret
                             {{0, row_on<AArch64>(AArch64::fp, 16, -8)}}};
  EXPECT_EQ(caller_at<AArch64>(function, 4), Caller(in_link, 32));
  EXPECT_EQ(caller_at<AArch64>(function, 8), Caller(in_link, 0));
}

TEST(LinkRegister, ALargeFrameWhoseSizeIsAlreadyInARegister) {
  const Function function = {
      hex("8962"     // 0 lui t0, 2
          "1691"     // 2 add sp, sp, t0
          "a260"     // 4 ld ra, 8(sp)
          "4101"     // 6 addi sp, sp, 16
          "8280")};  // 8 ret
  EXPECT_EQ(caller_at<RiscV64>(function, 2), Caller(on_stack, 8192 + 16));
}

TEST(LinkRegister, ASaveBySpThatIsLoadedByFp) {
  const Function function = {
      hex("0008"      //  0 addi s0, sp, 16
          "06e4"      //  2 sd ra, 8(sp)
          "130104ff"  //  4 addi sp, s0, -16
          "a260"      //  8 ld ra, 8(sp)
          "4101"      // 10 addi sp, sp, 16
          "8280")};   // 12 ret
  EXPECT_EQ(caller_at<RiscV64>(function, 2), Caller(in_link, 16));
}

TEST(LinkRegister, AThrowHasNoCallerOnceItIsBoundToLand) {
  Row saving = row_on<RiscV64>(RiscV64::sp, 32, -8);
  saving.set(10, {Rule::Kind::at_cfa, 0, -16});
  saving.set(11, {Rule::Kind::at_cfa, 0, -24});
  const Bytes code =
      hex("8297"    //  0 jalr a5, a phase
          "11e1"    //  2 bnez a0, 6
          "0290"    //  4 ebreak
          "8297"    //  6 jalr a5, which installs the handler's registers
          "8297"    //  8 jalr a5, a debugger's hook
          "e260"    // 10 ld ra, 24(sp)
          "0561"    // 12 addi sp, sp, 32
          "3a91"    // 14 add sp, sp, a4
          "8280");  // 16 ret
  const Row plain = row_on<RiscV64>(RiscV64::sp, 32, -8);
  const Function thrower = {code, {{0, saving}, {12, plain}, {14, row_on<RiscV64>(RiscV64::sp, 0)}}};
  for (const uint64_t offset : {0, 2}) EXPECT_EQ(caller_at<RiscV64>(thrower, offset), Caller(on_stack, 32));
  for (const uint64_t offset : {8, 10, 12, 14, 16}) EXPECT_EQ(caller_at<RiscV64>(thrower, offset), Caller()) << offset;

  const Function with_large_frame = {code, {{0, plain}, {16, row_on<RiscV64>(RiscV64::sp, 0)}}};
  EXPECT_EQ(caller_at<RiscV64>(with_large_frame, 8), Caller(on_stack, 32));
  EXPECT_EQ(caller_at<RiscV64>(with_large_frame, 10), Caller(on_stack, 32));
  EXPECT_EQ(caller_at<RiscV64>(with_large_frame, 16), Caller(in_link, 0));
}

TEST(LinkRegister, AComputedGotoIsNoTailCall) {
  const Function function = {
      hex("4111"     //  0 addi sp, sp, -16
          "06e4"     //  2 sd ra, 8(sp)
          "8287"     //  4 jr a5
          "a260"     //  6 ld ra, 8(sp)
          "4101"     //  8 addi sp, sp, 16
          "8280"     // 10 ret
          "0504"     // 12 addi s0, s0, 1
          "8287"     // 14 jr a5
          "8280"     // 16 ret, as the next function
          "8287")};  // 18 jr a5, as another
  EXPECT_EQ(caller_at<RiscV64>(function, 0), Caller(in_link, 0));
  EXPECT_EQ(caller_at<RiscV64>(function, 2), Caller(in_link, 16));
  for (const uint64_t offset : {4, 12, 14}) EXPECT_EQ(caller_at<RiscV64>(function, offset), Caller(on_stack, 16));
  EXPECT_EQ(caller_at<RiscV64>(function, 18), Caller(in_link, 0));
}

}  // namespace
}  // namespace unspool::test
