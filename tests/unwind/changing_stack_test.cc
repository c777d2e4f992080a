// Long sequences of stacks, each a small change from the last. Memory is never cleared, so that the return addresses
// of earlier stacks lie about, in just the slots where an outdated prediction looks for them.

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "unwind/fakes.h"

namespace unspool::test {
namespace {

class ChangingStack {
 public:
  explicit ChangingStack(unsigned seed)
      : random_(seed), oddness_(std::array{0, 3, 15}[seed % 3]), fp_share_(std::array{0, 10, 60, 100}[seed % 4]) {
    for (unsigned i = 0; i < 40; ++i) {
      const bool is_odd = i >= common_functions;
      functions_.push_back(code.add({.lookup = {TableError::none, i % 12 == 0 ? Method::sframe : Method::dwarf},
                                     .cacheable = !is_odd || i % 4 != 0,
                                     .unloadable = is_odd && i % 4 >= 2}));
      code.at(functions_.back()).row = is_odd && i % 4 == 1 ? loaded_cfa_row() : any_row();
    }
    calls_.push_back({code.add({outermost_row()})});
    for (unsigned part = 0; part < parts; ++part) tops_[part] = middle_of(part);
  }

  // Changes the stack, and returns its frames.
  std::vector<WalkedFrame> next(uint64_t depth) {
    // Programs come back to where they have been, and then words that were stale are true again.
    if (history_.size() > 4) history_.erase(history_.begin());
    history_.emplace_back(calls_, tops_);
    if (chance(25)) {
      std::tie(calls_, tops_) = history_[below(history_.size())];
      return lay_out();
    }
    const std::array<uint64_t, parts> sizes_before = part_sizes();
    change(depth);
    // Either the outer frames stay in place, or the inner ones do.
    const bool keeps_inner = chance(60);
    const std::array<uint64_t, parts> sizes = part_sizes();
    for (unsigned part = 0; part < parts; ++part) {
      if (keeps_inner && !changed_depth_) tops_[part] += sizes[part] - sizes_before[part];
      if (tops_[part] - middle_of(part) + part_size / 8 > part_size / 4) tops_[part] = middle_of(part);
    }
    return lay_out();
  }

  uint64_t below(uint64_t limit) { return random_() % limit; }
  bool chance(uint64_t percent) { return below(100) < percent; }

  static constexpr unsigned parts = 3;
  static constexpr uint64_t part_size = 1 << 20;

  FakeCode code;
  FakeStack stack{part_size, parts};
  Registers<X> registers = {};

 private:
  static constexpr unsigned common_functions = 24;

  struct Call {
    uint64_t pc;
    uint64_t padding = 0;  // as by alloca, where the row allows it
    uint64_t scratch = 0;  // what it keeps in fp, if it saves that and needs none
    bool switches_stack = false;
  };

  static uint64_t middle_of(unsigned part) { return FakeStack::base + part * part_size + part_size * 3 / 4; }

  Row any_row() {
    if (chance(oddness_)) return row_from(X::rsp, 96, 96);  // too far for a prediction
    if (chance(fp_share_)) return row_from(X::rbp, 16, 16);
    const auto words = static_cast<int32_t>(2 + below(5));
    return row_from(X::rsp, 8 * words, chance(50) ? 0 : 16 + 8 * static_cast<int32_t>(below(words - 1)));
  }

  static Row loaded_cfa_row() {
    Row row = row_from(X::rsp, 0, 16);
    row.cfa.kind = CfaRule::Kind::loaded;
    return row;
  }

  Call any_call() {
    const uint64_t pc = functions_[below(chance(oddness_) ? functions_.size() : common_functions)];
    return {pc, 16 * below(4), random_(), code.at(pc).row.cfa.kind == CfaRule::Kind::loaded && chance(30)};
  }

  void change(uint64_t depth) {
    changed_depth_ = calls_.size() < 2 || chance(30);
    if (changed_depth_) {
      calls_.resize(calls_.size() - below(std::min<uint64_t>(calls_.size(), 6)));
      const uint64_t wanted = chance(10) ? depth + below(8) : calls_.size() + below(6);
      while (calls_.size() < wanted) calls_.push_back(any_call());
      calls_.resize(wanted);
      return;
    }
    for (uint64_t count = below(3); count > 0; --count) {
      const uint64_t reach = chance(30) ? std::min<uint64_t>(calls_.size() - 1, 4) : calls_.size() - 1;
      const auto call = calls_.begin() + static_cast<ptrdiff_t>(1 + below(reach));
      switch (below(6)) {
        case 0: call->scratch = random_(); break;
        case 1: *call = any_call(); break;
        case 2: calls_.insert(call, any_call()); break;
        case 3:
          if (calls_.size() > 2) calls_.erase(call);
          break;
        default: call->padding = 16 * below(40);
      }
    }
    if (chance(3)) replace_code(chance(70));
  }

  void replace_code(bool by_unloading) {
    for (const uint64_t pc : functions_) {
      FakeCode::Function& function = code.at(pc);
      if (by_unloading ? function.unloadable : function.row.cfa.kind != CfaRule::Kind::loaded && chance(10))
        function.row = any_row();
    }
    if (by_unloading) {
      code.was_unloaded = true;
    } else {
      code.forget_rules();
      // From the outside in. Every order but the one that goes down to a stack above one that the walk has been on.
      static constexpr std::array<unsigned, parts> orders[] = {{2, 1, 0}, {2, 0, 1}, {0, 1, 2}, {0, 2, 1}, {1, 0, 2}};
      if (chance(30)) order_ = orders[below(std::size(orders))];
    }
  }

  uint64_t size_of(const Call& call) {
    const CfaRule& cfa = code.at(call.pc).row.cfa;
    return cfa.is_offset_from(X::rsp) ? cfa.offset : 32 + call.padding;
  }

  std::array<uint64_t, parts> part_sizes() {
    std::array<uint64_t, parts> sizes = {};
    unsigned switches = 0;
    for (const Call& call : calls_) {
      if (call.switches_stack && switches + 1 < parts) ++switches;
      sizes[order_[switches]] += size_of(call);
    }
    return sizes;
  }

  std::vector<WalkedFrame> lay_out() {
    std::vector<WalkedFrame> frames = {{calls_[0].pc, tops_[order_[0]], Method::context}};
    unsigned switches = 0;
    uint64_t fp = 0;
    for (size_t i = 1; i < calls_.size(); ++i) {
      const Call& call = calls_[i];
      const FakeCode::Function& function = code.at(call.pc);
      const uint64_t cfa = frames.back().sp;
      const uint64_t sp =
          (call.switches_stack && switches + 1 < parts ? tops_[order_[++switches]] : cfa) - size_of(call);
      stack.write(cfa - 8, frames.back().pc);
      if (function.row.has_rule(X::rbp)) {
        stack.write(cfa + function.row.rule(X::rbp).operand, fp);
        fp = function.row.cfa.base == X::rbp ? cfa - 16 : call.scratch;
      }
      if (function.row.cfa.kind == CfaRule::Kind::loaded) stack.write(sp, cfa);
      frames.back().method = function.lookup.method;
      frames.push_back({call.pc, sp, Method::context});
    }
    registers.set(X::rip, frames.back().pc);
    registers.set(X::rsp, frames.back().sp);
    registers.set(X::rbp, fp);
    std::reverse(frames.begin(), frames.end());
    return frames;
  }

  std::mt19937_64 random_;
  int oddness_;
  int fp_share_;
  std::vector<uint64_t> functions_;
  std::vector<Call> calls_;  // outermost first
  std::array<uint64_t, parts> tops_ = {};
  std::array<unsigned, parts> order_ = {2, 0, 1};
  std::vector<std::pair<std::vector<Call>, std::array<uint64_t, parts>>> history_;
  bool changed_depth_ = false;
};

testing::AssertionResult is_start_of(const std::vector<WalkedFrame>& truth, uint64_t room, const Walk& result) {
  const uint64_t count = std::min(room, truth.size());
  for (size_t i = 0; i < count && i < result.frames.size(); ++i) {
    if (result.frames[i] == truth[i]) continue;
    return testing::AssertionFailure() << "frame " << i << " of " << truth.size() << " is " << result.frames[i]
                                       << ", not " << truth[i];
  }
  if (result.frames.size() == count &&
      result.ending == (room < truth.size() ? Ending::depth_limit : Ending::complete)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << result.frames.size() << " frames of " << count << ": "
                                     << describe(result.ending);
}

struct Series {
  uint64_t depth;
  int steps;
};

class ChangingStacks : public testing::TestWithParam<Series> {};
INSTANTIATE_TEST_SUITE_P(, ChangingStacks,
                         testing::Values(Series{8, 8000}, Series{40, 3000}, Series{300, 500}, Series{500, 400},
                                         Series{1500, 150}),
                         [](const auto& series) { return "Depth" + std::to_string(series.param.depth); });

// --gtest_shuffle --gtest_repeat=N tries other seeds.
TEST_P(ChangingStacks, AreWalkedAlikePredictedCachedAndCold) {
  const unsigned first_seed = GTEST_FLAG_GET(shuffle) ? 12 * testing::UnitTest::GetInstance()->random_seed() : 0;
  for (unsigned seed = first_seed; seed < first_seed + 12; ++seed) {
    ChangingStack world(seed);
    for (int step = 0; step < GetParam().steps; ++step) {
      const std::vector<WalkedFrame> truth =
          world.next(world.chance(90) ? GetParam().depth : 1 + world.below(GetParam().depth));
      const uint64_t room = world.chance(25) ? world.below(truth.size() + 1) : truth.size();
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
      const auto walks_right = [&] {
        return is_start_of(truth, room, walk(world.registers, world.stack, world.code, room));
      };
      if (world.chance(50)) {
        ASSERT_TRUE(walks_right()) << "predicted";
      } else {
        ASSERT_TRUE(std::ranges::equal(walk_addresses(world.registers, world.stack, world.code, room),
                                       std::span(truth).first(room), {}, {}, &WalkedFrame::pc));
      }
      if (!world.chance(15)) continue;
      world.code.uses_predictions = false;
      ASSERT_TRUE(walks_right()) << "cached";
      world.code.uses_cache = false;
      ASSERT_TRUE(walks_right()) << "cold";
      world.code.uses_cache = world.code.uses_predictions = true;
    }
  }
}

}  // namespace
}  // namespace unspool::test
