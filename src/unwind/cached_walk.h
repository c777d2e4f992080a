#pragma once

// The walker's fast path. It adds frames and moves on for as long as both a frame's rule and its caller's are cached,
// the rule has distances, and its slots are in the window. Whatever else comes up is left to the general step.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/bytes/select.h"
#include "unwind/interfaces.h"
#include "unwind/predicted_walk.h"

namespace unspool {

// `Window` is a Region, or a type like it whose bytes are at their own addresses.
template <class Arch, class Window, CodeSource Code, FrameSink Sink>
class CachedWalk {
 public:
  // Afterwards `frame` is the first that was not added. Returns its rule, if that is cached.
  [[gnu::always_inline]] static PackedRule run(const Window& stack, Code& code, Frame& frame, Sink& sink) {
    if (!can_start(stack, frame)) [[unlikely]]
      return code.cached(frame.pc, frame.interrupted);
    if constexpr (OffersPredictions<Code>) {
      while (code.predicts()) {
        if (by_predictions(stack, code, frame, sink)) [[likely]]
          return PackedRule::of(PackedRule::Shape::outermost);
        const uint64_t count = sink.count();
        const PackedRule rule = by_rules(stack, code, frame, sink);
        if (sink.count() == count) return rule;
      }
    }
    return by_rules(stack, code, frame, sink);
  }

  // With sp so bounded, no sum of a step overflows.
  static bool can_start(const Window& stack, const Frame& frame) {
    return !frame.interrupted && stack.contains(frame.sp) && frame.sp >> 62 == 0;
  }

 private:
  [[gnu::noinline, gnu::flatten]] static bool by_predictions(const Window& stack, Code& code, Frame& frame,
                                                             Sink& sink) {
    Sink own_sink = sink;  // a copy can live in registers
    const bool is_outermost = PredictedWalk<Arch, Window, Code>(stack, code).run(frame, own_sink);
    sink = own_sink;
    return is_outermost;
  }

  // Where there are predictions, it stops at the next frame that can have one.
  [[gnu::always_inline]] static PackedRule by_rules(const Window& stack, Code& code, Frame& frame, Sink& sink) {
    const PackedRule rule = code.cached(frame.pc, false);
    return rule.has_distances() ? by_rules(stack, code, frame, rule, sink) : rule;
  }

  [[gnu::noinline, gnu::flatten]] static PackedRule by_rules(Window stack, Code& code, Frame& frame, PackedRule rule,
                                                             Sink& sink) {
    CachedWalk walk(stack, code, frame, rule, sink);
    while (walk.step() && !walk.can_be_predicted()) {
    }
    frame = walk.frame_;
    sink = walk.sink_;
    return walk.rule_;
  }

  CachedWalk(const Window& stack, Code& code, const Frame& frame, PackedRule rule, const Sink& sink)
      : stack_(stack), code_(code), frame_(frame), rule_(rule), sink_(sink) {}

  // The slots must lie between this frame's sp and the CFA, and that inside the window.
  bool step() {
    const uint64_t base = rule_.shape() == PackedRule::Shape::from_fp ? frame_.fp : frame_.sp;
    const uint64_t cfa = base + 8 * rule_.cfa_words<Arch>();
    const uint64_t return_slot = cfa - 8 * rule_.return_slot<Arch>();
    const uint64_t fp_slot = return_slot - 8 * rule_.fp_slot<Arch>();
    if (!rule_.has_distances() || base > stack_.end() || cfa > stack_.end() || return_slot == cfa ||
        static_cast<int64_t>(fp_slot) < static_cast<int64_t>(frame_.sp) || sink_.room() == 0) [[unlikely]] {
      return false;
    }
    const uint64_t pc = Arch::strip_return_address(word_at(return_slot + stack_.to_host()));
    const PackedRule caller_rule = code_.cached(pc, false);
    if (!caller_rule.exists()) [[unlikely]]
      return false;
    sink_.add(frame_);
    const uint64_t fp = select(fp_slot != return_slot, word_at(fp_slot + stack_.to_host()), frame_.fp);
    frame_ = {pc, cfa, fp, rule_.method(), false};
    rule_ = caller_rule;
    return true;
  }

  bool can_be_predicted() const {
    if constexpr (OffersPredictions<Code>) return code_.predicts() && Prediction<Arch>::of(frame_, rule_).exists();
    return false;
  }

  Window stack_;
  Code& code_;
  Frame frame_;
  PackedRule rule_;
  Sink sink_;
};

}  // namespace unspool
