#include <gmock/gmock.h>
#include <ucontext.h>

#include <map>
#include <random>
#include <set>

#include "unwind/fakes.h"
#include "unwind/rule_cache.h"

namespace unspool::test {
namespace {

constexpr uint64_t sp = FakeStack::base + 0x1000;
const FakeCode::Function no_table = {{}, {TableError::not_covered}};

class WalkerTest : public testing::Test {
 protected:
  // Walks cold, cached, and twice with predictions.
  void expect_walk(uint64_t pc, std::vector<WalkedFrame> callers, Ending ending, uint64_t room = 100) {
    registers_.set(X::rip, pc);
    registers_.set(X::rsp, sp);
    callers.insert(callers.begin(), {pc, sp, Method::context});
    for (int round = 0; round < 4; ++round) {
      code_.uses_predictions = round >= 2;
      const Walk result = walk(registers_, stack_, code_, room);
      EXPECT_EQ(result.frames, callers) << "round " << round;
      EXPECT_STREQ(describe(result.ending), describe(ending)) << "round " << round;
    }
  }

  void save_in_context(uint64_t context, int reg, uint64_t value) {
    stack_.write(context + offsetof(ucontext_t, uc_mcontext.gregs) + sizeof(greg_t) * reg, value);
  }

  FakeStack stack_{0x2000, 2};
  FakeCode code_;
  Registers<X> registers_ = {};
  const uint64_t entry_ = code_.add({outermost_row()});
  const uint64_t plain_ = code_.add({row_from(X::rsp, 16)});
  const uint64_t on_fp_ = code_.add({row_from(X::rbp, 16, 16)});
  const uint64_t on_rbx_ = code_.add({row_from(X::rbx, 32)});
  const uint64_t sigreturn_ = code_.add(no_table, "48c7c00f000000 0f05");  // mov $15,%rax; syscall
};

TEST_F(WalkerTest, IsCompleteOnlyIfEveryFrameFits) {
  stack_.write(sp + 8, plain_);
  stack_.write(sp + 24, entry_);
  expect_walk(plain_, {{plain_, sp + 16}, {entry_, sp + 32}}, Ending::complete, 3);
  expect_walk(plain_, {{plain_, sp + 16}}, Ending::depth_limit, 2);
}

TEST_F(WalkerTest, EndsWhereTheStackIsCut) {
  const uint64_t large = code_.add({row_from(X::rsp, 0x3000 - 8)});
  stack_.write(sp + 8, large);
  expect_walk(plain_, {{large, sp + 16}}, Ending::stack_unreadable);
}

TEST_F(WalkerTest, EndsAtAWordThatFollowsNoCall) {
  for (const uint64_t word : {uint64_t{0}, sp, entry_ + 1}) {
    stack_.write(sp + 8, word);
    expect_walk(plain_, {}, Ending::bad_return_address);
  }
}

TEST_F(WalkerTest, EndsWhereNothingLeadsOn) {
  expect_walk(code_.add(no_table), {}, Ending::no_unwind_info);
  expect_walk(code_.add({{}, {TableError::bad_opcode}}), {}, Ending::bad_table);
  Row no_cfa = row_from(X::rsp, 16);
  no_cfa.cfa = {};
  expect_walk(code_.add({no_cfa}), {}, Ending::bad_table);
}

TEST_F(WalkerTest, EndsAtACycleOfFramePointers) {
  registers_.set(X::rbp, sp + 16);
  stack_.write(sp + 16, sp + 16);
  stack_.write(sp + 24, on_fp_);
  expect_walk(on_fp_, {{on_fp_, sp + 32}}, Ending::stack_loop);
}

TEST_F(WalkerTest, ChoosesCodeOrFramePointerFrameByFrame) {
  const uint64_t readable = code_.add(no_table, "5d c3");  // pop %rbp; ret
  const uint64_t opaque = code_.add(no_table);
  stack_.write(sp, sp + 64);
  stack_.write(sp + 8, opaque);
  stack_.write(sp + 72, plain_);
  stack_.write(sp + 88, entry_);
  expect_walk(readable, {{opaque, sp + 16, Method::code}, {plain_, sp + 80, Method::frame_pointer}, {entry_, sp + 96}},
              Ending::complete);
}

TEST_F(WalkerTest, PrefersCertainCodeToAnEmptyFde) {
  stack_.write(sp, plain_);  // stale
  stack_.write(sp + 8, entry_);
  expect_walk(code_.add({row_from(X::rsp, 8)}, "5b c3"), {{entry_, sp + 16, Method::code}},
              Ending::complete);  // pop %rbx; ret
}

TEST_F(WalkerTest, CatchesUpForACfaOnRbxAcrossCalls) {
  Row saves_rbx = row_from(X::rsp, 16);
  saves_rbx.set(X::rbx, {Rule::Kind::at_cfa, 0, -16});
  const uint64_t saver = code_.add({saves_rbx});
  registers_.set(X::rbx, 0xbad);
  stack_.write(sp + 8, saver);
  stack_.write(sp + 16, sp + 128);
  stack_.write(sp + 24, plain_);
  stack_.write(sp + 40, on_rbx_);
  stack_.write(sp + 152, saver);
  stack_.write(sp + 160, sp + 256);
  stack_.write(sp + 168, on_rbx_);
  stack_.write(sp + 280, entry_);
  expect_walk(plain_,
              {{saver, sp + 16},
               {plain_, sp + 32},
               {on_rbx_, sp + 48},
               {saver, sp + 160},
               {on_rbx_, sp + 176},
               {entry_, sp + 288}},
              Ending::complete);
}

TEST_F(WalkerTest, CrossesASignalFrameToAnyStack) {
  stack_.write(sp + 8, sigreturn_);
  for (const uint64_t interrupted_sp : {sp + 0x400, sp + 0x2000, sp - 0x800}) {
    const uint64_t first_instruction = on_rbx_ - 6;  // the byte before it is another function's
    save_in_context(sp + 16, REG_RIP, first_instruction);
    save_in_context(sp + 16, REG_RSP, interrupted_sp);
    save_in_context(sp + 16, REG_RBX, interrupted_sp + 32);
    save_in_context(sp + 16, REG_RBP, interrupted_sp + 80);
    stack_.write(interrupted_sp + 56, on_fp_);
    stack_.write(interrupted_sp + 88, entry_);
    expect_walk(plain_,
                {{sigreturn_, sp + 16},
                 {first_instruction, interrupted_sp, Method::signal_frame},
                 {on_fp_, interrupted_sp + 64},
                 {entry_, interrupted_sp + 96}},
                Ending::complete);
  }
}

TEST_F(WalkerTest, EndsAtASignalFrameThatLeadsBack) {
  stack_.write(sp + 8, sigreturn_);
  save_in_context(sp + 16, REG_RIP, plain_);
  save_in_context(sp + 16, REG_RSP, sp);
  expect_walk(plain_, {{sigreturn_, sp + 16}}, Ending::stack_loop);
}

TEST_F(WalkerTest, FindsTheCallerOfANullPointer) {
  stack_.write(sp, entry_);
  expect_walk(0, {{entry_, sp + 8, Method::code}}, Ending::complete);
}

TEST(PackedRule, GivesWhatItsRowGives) {
  std::mt19937_64 random(1);
  FakeStack stack(2 << 20);
  for (uint64_t offset = 0; offset < 2 << 20; offset += 8) stack.write(FakeStack::base + offset, random());
  const auto one_of = [&](std::initializer_list<int32_t> values) { return values.begin()[random() % values.size()]; };
  const Frame frame = {0x1234, sp, sp + 0x100};
  const FrameView<X, FakeStack> view(frame, nullptr, stack);
  int packed_count = 0;
  for (int round = 0; round < 20000; ++round) {
    Row row = row_from(static_cast<uint8_t>(one_of({X::rsp, X::rbp, X::rbx})),
                       one_of({-8, 8, 12, 16, 800, 0x7fff8, 0x80000}), one_of({0, -8, 8, 16, 20, 56, 512, 520}));
    if (random() % 2 == 0)
      row.set(one_of({X::rip, X::rbp, X::rsp, X::rbx}),
              {static_cast<Rule::Kind>(random() % 6), X::rbp, one_of({-16, -8, 0})});
    row.signal_frame = random() % 10 == 0;
    const PackedRule rule = pack<X>(row, Method::sframe);
    ASSERT_EQ(rule.shape() == PackedRule::Shape::outermost, row.is_outermost());
    if (!rule.has_distances()) continue;
    Frame packed;
    Frame general;
    ASSERT_EQ(view.apply(rule, packed), view.apply(row, Method::sframe, general));
    ASSERT_EQ(std::tie(packed.pc, packed.sp, packed.fp, packed.method, packed.interrupted),
              std::tie(general.pc, general.sp, general.fp, general.method, general.interrupted));
    ++packed_count;
  }
  EXPECT_GT(packed_count, 1000);
}

TEST(RuleCache, NeverAnswersForAnotherAddressOrAnErasedOne) {
  std::mt19937_64 random(1);
  const auto cache = std::make_unique<RuleCache>();
  std::map<std::pair<uint64_t, bool>, std::set<uint32_t>> model;  // the rules inserted since the last erasure
  // Addresses that differ in two bits crowd into few sets, and each bit is at some time the only difference.
  const auto any_address = [&] {
    return 0x5555'1234'5678 ^ uint64_t { 1 } << random() % 64 ^ uint64_t { 1 } << random() % 64;
  };
  int hits = 0;
  for (int round = 1; round <= 50000; ++round) {
    const uint64_t address = any_address();
    const bool interrupted = random() % 2 == 0;
    if (const PackedRule found = cache->find(address, interrupted); found.exists()) {
      ASSERT_TRUE((model[{address, interrupted}].contains(found.bits)));
      ++hits;
    }
    const auto bits = static_cast<uint32_t>((1 + random() % (PackedRule::interrupted - 1)) |
                                            (interrupted ? PackedRule::interrupted : 0));
    cache->insert(address, {bits});
    model[{address, interrupted}] = {bits};
    ASSERT_EQ(cache->find(address, interrupted).bits, address >> RuleCache::address_bits == 0 ? bits : 0);
    if (round % 2500 != 0) continue;

    const auto [start, end] = std::minmax({address, any_address()});
    std::map<std::pair<uint64_t, bool>, uint32_t> expected;
    for (auto& [key, rules] : model) {
      const bool is_erased = key.first >= start && key.first < end;
      expected[key] = is_erased ? 0 : cache->find(key.first, key.second).bits;
      if (is_erased) rules.clear();
    }
    cache->erase(start, end);
    for (const auto& [key, rule] : expected) ASSERT_EQ(cache->find(key.first, key.second).bits, rule);
  }
  EXPECT_GT(hits, 1000);
}

}  // namespace
}  // namespace unspool::test
