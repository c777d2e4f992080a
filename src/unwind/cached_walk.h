#pragma once

// The walker's fast path. It adds frames and moves on for as long as both a frame's rule and its caller's are cached,
// the rule has distances, and its slots are in the window. Whatever else comes up is left to the general step.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/remembered_stack.h"

namespace unspool {

// `Window` is a Region, or a type like it whose bytes are at their own addresses.
template <class Arch, class Window, CodeSource Code, FrameSink Sink>
class CachedWalk {
 public:
  // `frame` has a return address, and `rule` is its. Afterwards they are those of the first frame not added.
  [[gnu::always_inline]] static void run(const Window& stack, Code& code, RememberedStack<Arch>* last_walk,
                                         Frame& frame, PackedRule& rule, Sink& sink) {
    if (!stack.contains(frame.sp) || frame.sp >> 62 != 0) return;  // so that no sum below overflows
    CachedWalk walk(stack, code, frame, rule, sink);
    if (last_walk != nullptr && last_walk->is_active()) walk.run_remembering(*last_walk);
    if (last_walk == nullptr || !last_walk->is_active()) {
      CachedWalk copy = walk;  // only the copy has to be in memory for the call
      copy.run_plain();
      walk = copy;
    }
    frame = walk.frame_;
    rule = walk.rule_;
    sink = walk.sink_;
  }

 private:
  using Shape = PackedRule::Shape;

  CachedWalk(const Window& stack, Code& code, const Frame& frame, PackedRule rule, const Sink& sink)
      : stack_(stack), code_(&code), frame_(frame), rule_(rule), sink_(sink) {}

  [[gnu::always_inline]] void run_remembering(RememberedStack<Arch>& last_walk) {
    for (PackedRule via;;) {
      if (last_walk.visit(frame_, via, stack_, code_->epoch())) {
        last_walk.replay(frame_, stack_, *code_, sink_);
        rule_ = code_->cached(frame_.pc, false);
      }
      const uint64_t callee = frame_.pc;
      via.bits = rule_.bits & ~PackedRule::unloadable;
      if (!last_walk.is_active() || !step()) return;
      if (code_->must_revisit(callee, rule_)) via.bits |= PackedRule::unloadable;
    }
  }

  [[gnu::noinline, gnu::flatten]] void run_plain() {
    do {
      if constexpr (OffersSimilarRules<Code>) {
        if (rule_.shape() == Shape::from_sp) run_from_sp();
        if (rule_.shape() == Shape::from_fp && rule_.is_frame_record<Arch>()) run_frame_records();
      }
    } while (step());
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
    const uint64_t saved_fp = read(fp_slot);
    frame_ = {pc, cfa, fp_slot == return_slot ? frame_.fp : saved_fp, rule_.method(), false};
    rule_ = caller_rule;
    return true;
  }

  // The same steps through a run of frames of one kind, in loops small enough to keep everything in registers.
  // A return address's cached rule from sp never has a slot below sp.
  [[gnu::noinline, gnu::flatten]] void run_from_sp() {
    const auto find_similar = code_->template similar_rules<PackedRule::shape_shift>(rule_);
    const uint64_t stack_end = stack_.end();
    const Method method = rule_.method();
    Frame frame = {frame_.pc, frame_.sp, frame_.fp, frame_.method, false};
    PackedRule rule = rule_;
    Sink sink = sink_;
    uint64_t scanned = 0;
    for (PackedRule caller_rule; sink.room() > 0; rule = caller_rule) {
      const uint64_t cfa = frame.sp + 8 * rule.cfa_words<Arch>();
      if (cfa > stack_end) [[unlikely]]
        break;
      const uint64_t return_slot = opaque(frame.sp) + 8 * (rule.cfa_words<Arch>() - rule.return_slot<Arch>());
      const uint64_t pc = Arch::strip_return_address(read(return_slot));
      scanned = code_->prefetch_rules_above(return_slot, scanned);
      if (!find_similar(pc, caller_rule.bits)) [[unlikely]]
        break;
      sink.add(frame);
      const uint64_t saved_fp = read(cfa - 8 * (rule.return_slot<Arch>() + rule.fp_slot<Arch>()));
      frame = {pc, cfa, rule.fp_slot<Arch>() == 0 ? frame.fp : saved_fp, method, false};
    }
    frame_ = frame;
    sink_ = sink;
    rule_.bits = (rule_.bits & ~PackedRule::distance_mask) | (rule.bits & PackedRule::distance_mask);
  }

  // Here no address depends on a rule, so the processor runs ahead while the rules are still on their way.
  [[gnu::noinline, gnu::flatten]] void run_frame_records() {
    const auto has_same_rule = code_->template similar_rules<0>(rule_);
    const uint64_t highest_fp = stack_.end() - Arch::frame_record_cfa_offset;
    const Method method = rule_.method();
    Frame frame = {frame_.pc, frame_.sp, frame_.fp, frame_.method, false};
    Sink sink = sink_;
    for (uint32_t bits = 0; sink.room() > 0 && frame.fp <= highest_fp;) {
      const uint64_t cfa = frame.fp + Arch::frame_record_cfa_offset;
      if (cfa - 16 < frame.sp) [[unlikely]]
        break;
      const uint64_t pc = Arch::strip_return_address(read(cfa - 8));
      if (!has_same_rule(pc, bits)) [[unlikely]]
        break;
      sink.add(frame);
      frame = {pc, cfa, read(cfa - 16), method, false};
    }
    frame_ = frame;
    sink_ = sink;
  }

  uint64_t read(uint64_t address) const { return word_at(address + stack_.to_host()); }

  // Keeps the load from waiting for the CFA to be added up first.
  static uint64_t opaque(uint64_t value) {
    asm("" : "+r"(value));
    return value;
  }

  Window stack_;
  Code* code_;
  Frame frame_;
  PackedRule rule_;
  Sink sink_;
};

}  // namespace unspool
