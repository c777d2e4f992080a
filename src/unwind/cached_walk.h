#pragma once

// The walker's fast path. It adds frames and moves on for as long as both a frame's rule and its caller's are cached,
// the rule has distances, and its slots are in the window. Whatever else comes up is left to the general step.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/predictions.h"

namespace unspool {

// `Window` is a Region, or a type like it whose bytes are at their own addresses.
template <class Arch, class Window, CodeSource Code, FrameSink Sink>
class CachedWalk {
 public:
  // `frame` has a return address, and `rule` is its. Afterwards they are those of the first frame not added.
  [[gnu::always_inline]] static void run(const Window& stack, Code& code, Frame& frame, PackedRule& rule, Sink& sink) {
    if (!stack.contains(frame.sp) || frame.sp >> 62 != 0) return;  // so that no sum below overflows
    CachedWalk walk(stack, code, frame, rule, sink);
    walk.run();
    frame = walk.frame_;
    rule = walk.rule_;
    sink = walk.sink_;
  }

 private:
  using Shape = PackedRule::Shape;
  using Table = PredictionTable<Arch>;
  using Line = typename Table::Line;

  CachedWalk(const Window& stack, Code& code, const Frame& frame, PackedRule rule, const Sink& sink)
      : stack_(stack), code_(&code), frame_(frame), rule_(rule), sink_(sink) {}

  [[gnu::always_inline]] void run() {
    if constexpr (OffersPredictions<Code>) {
      if (Table* table = code_->predictions()) return run_predicted(*table);
    }
    while (step()) {
    }
  }

  // The slots must lie between this frame's sp and the CFA, and that inside the window.
  [[gnu::always_inline]] bool step() {
    const uint64_t base = rule_.shape() == Shape::from_fp ? frame_.fp : frame_.sp;
    const uint64_t cfa = base + 8 * rule_.cfa_words<Arch>();
    const uint64_t return_slot = cfa - 8 * rule_.return_slot<Arch>();
    const uint64_t fp_slot = return_slot - 8 * rule_.fp_slot<Arch>();
    if (!rule_.has_distances() || base > stack_.end() || cfa > stack_.end() || return_slot == cfa ||
        static_cast<int64_t>(fp_slot) < static_cast<int64_t>(frame_.sp) || sink_.room() == 0) [[unlikely]] {
      return false;
    }
    const uint64_t pc = Arch::strip_return_address(read(return_slot));
    const PackedRule caller_rule = code_->cached(pc, false);
    if (!caller_rule.exists()) [[unlikely]]
      return false;
    sink_.add(frame_);
    frame_ = {pc, cfa, select(fp_slot != return_slot, read(fp_slot), frame_.fp), rule_.method(), false};
    rule_ = caller_rule;
    return true;
  }

  // Follows lines for as long as they hold. From a wrong prediction on, the rest of its line is learnt anew. A frame
  // that cannot be predicted, or whose prediction was right but unproven, starts another line.
  [[gnu::always_inline]] void run_predicted(Table& table) {
    for (Prediction<Arch> own = Prediction<Arch>::of(frame_, rule_);;) {
      Line* line = nullptr;
      unsigned position = Table::line_length;
      if (own.exists()) {
        do {
          line = &table.line_after(frame_.pc, stack_.end() - frame_.sp);
          position = sink_.room() >= Table::line_length ? follow<true>(*line, own) : follow<false>(*line, own);
        } while (position == Table::line_length);
        rule_ = own.rule();
      }
      for (bool is_first = true;; is_first = false) {
        if (!step()) return;
        own = Prediction<Arch>::of(frame_, rule_);
        if (position == Table::line_length || !own.exists() || (is_first && own.word == line->get(position).word)) break;
        line->set(position, own);
        if (++position == Table::line_length) break;
      }
    }
  }

  // Moves on by as many of the line's predictions as hold, and returns how many. `own` is that of the current frame.
  template <bool HasRoom>
  [[gnu::always_inline]] unsigned follow(const Line& line, Prediction<Arch>& own) {
#pragma GCC unroll 8
    for (unsigned position = 0; position < Table::line_length; ++position) {
      const uint64_t cfa = frame_.sp + own.size();
      if (cfa > stack_.end() || (!HasRoom && sink_.room() == 0)) [[unlikely]]
        return position;
      const uint64_t return_slot = cfa - 8 * own.return_slot();
      const uint64_t pc = Arch::strip_return_address(read(return_slot));
      const Prediction<Arch> next = line.get(position);
      if (next.address() != pc) [[unlikely]]
        return position;
      const uint64_t fp = select(own.fp_slot() != 0, read(return_slot - 8 * own.fp_slot()), frame_.fp);
      if (!next.is_unconditional()) [[unlikely]] {
        if (!next.fits_frame(cfa, fp) || (next.needs_loaded_module() && !code_->is_confirmed(pc - 1))) return position;
      }
      sink_.add(frame_);
      frame_ = {pc, cfa, fp, Method::dwarf, false};
      own = next;
    }
    return Table::line_length;
  }

  uint64_t read(uint64_t address) const { return word_at(address + stack_.to_host()); }

  // With no branch: whether a function saves fp is as good as random.
  static uint64_t select(bool condition, uint64_t if_true, uint64_t if_false) {
    asm("" : "+r"(if_true));
    return __builtin_expect_with_probability(condition, true, 0.5) ? if_true : if_false;
  }

  Window stack_;
  Code* code_;
  Frame frame_;
  PackedRule rule_;
  Sink sink_;
};

}  // namespace unspool
