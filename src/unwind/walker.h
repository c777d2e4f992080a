#pragma once

// The one walker. It has two speeds and one answer: a tight loop that tracks pc, sp and fp through cached rules, and
// a general step for everything else. It allocates nothing, takes no lock and throws nothing.

#include <cstdint>

#include "arch/registers.h"
#include "unwind/caller_search.h"
#include "unwind/position.h"
#include "unwind/remembered_stack.h"

namespace unspool {

template <class Arch, StackMemory Memory, CodeSource Code>
class Walker {
 public:
  // The walk starts at `registers`, and changes them.
  Walker(Registers<Arch>& registers, bool interrupted, Memory& memory, Code& code)
      : registers_(registers), memory_(memory), code_(code), registers_interrupted_(interrupted) {}

  // With `last_walk`, which it brings up to date, the frames that are still the same cost much less.
  template <FrameSink Sink>
  Ending walk(Sink& sink, RememberedStack<Arch>* last_walk = nullptr) {
    last_walk_ = last_walk != nullptr && last_walk->begin(code_.epoch()) ? last_walk : nullptr;
    const Ending ending = walk_frames(sink);
    if (last_walk_ != nullptr) last_walk_->finish();
    return ending;
  }

 private:
  using Search = CallerSearch<Arch, Memory, Code>;

  template <class Sink>
  Ending walk_frames(Sink& sink) {
    Position frame = position_of_registers(Method::context);
    lowest_sp_ = frame.sp;
    while (true) {
      PackedRule rule = code_.cached(frame.pc, frame.interrupted);
      if (!frame.interrupted) {
        if (is_remembering()) follow_cached_rules<true>(frame, rule, sink);
        if (!is_remembering()) follow_cached_rules<false>(frame, rule, sink);
      }
      if (!sink.add(frame)) return Ending::depth_limit;
      if (rule.shape() == PackedRule::Shape::outermost) return Ending::complete;
      Ending ending = Ending::complete;
      if (!step(frame, rule, sink.count() - 1, ending)) return ending;
    }
  }

  bool is_remembering() const { return last_walk_ != nullptr && last_walk_->is_active(); }

  // Adds frames and moves on for as long as both a frame's rule and its caller's are cached, and plain. It works on
  // copies, which the compiler can keep in registers.
  template <bool Remembering, class Sink>
  [[gnu::noinline]] void follow_cached_rules(Position& frame_out, PackedRule& rule_out, Sink& sink_out) {
    const Region stack = memory_.window();
    if (!stack.contains(frame_out.sp) || frame_out.sp >> 62 != 0) return;  // so that no sum below overflows
    const uint64_t to_host = reinterpret_cast<uint64_t>(stack.data) - stack.address;
    Position frame = frame_out;
    PackedRule rule = rule_out;
    Sink sink = sink_out;
    for (PackedRule via;;) {
      if constexpr (Remembering) {
        if (last_walk_->visit(frame, via, stack, code_.epoch())) {
          last_walk_->replay(frame, stack, sink);
          rule = code_.cached(frame.pc, false);
        }
        if (!last_walk_->is_active()) break;
      }
      uint64_t cfa = 8 * rule.cfa_words<Arch>();
      if (rule.shape() == PackedRule::Shape::from_sp) {
        cfa += frame.sp;
      } else if (rule.shape() == PackedRule::Shape::from_fp && frame.fp <= stack.end()) {
        cfa += frame.fp;
      } else {
        break;
      }
      // The slots must lie between this frame's sp and the CFA, and that inside the window.
      const uint64_t return_slot = cfa - 8 * rule.return_slot<Arch>();
      const uint64_t fp_slot = return_slot - 8 * rule.fp_slot<Arch>();
      if (cfa > stack.end() || static_cast<int64_t>(fp_slot - frame.sp) < 0 || return_slot == cfa) break;
      const uint64_t pc = Arch::strip_return_address(word_at(return_slot + to_host));
      const PackedRule caller_rule = code_.cached(pc, false);
      if (!caller_rule.exists() || !sink.add(frame)) break;
      if constexpr (Remembering) via = code_.must_revisit(frame.pc, caller_rule) ? PackedRule{} : rule;
      const uint64_t saved_fp = word_at(fp_slot + to_host);
      frame = {pc, cfa, fp_slot == return_slot ? frame.fp : saved_fp, rule.method(), false};
      rule = caller_rule;
    }
    frame_out = frame;
    rule_out = rule;
    sink_out = sink;
  }

  // Moves `frame`, which is at `depth`, to its caller, or says why there is none.
  [[gnu::noinline]] bool step(Position& frame, PackedRule rule, uint64_t depth, Ending& ending) {
    Step result = Step::end(Ending::stack_unreadable, rule);
    if (rule.has_distances()) result = search_at(frame, depth).by_cached_rule(rule);
    if (!result.found() && !is_final(rule, result)) {
      result = search(frame, depth);
      if (result.rule.exists()) code_.cache(frame.pc, for_frame(result.rule, frame));
    }
    if (result.rule.shape() == PackedRule::Shape::signal_frame) result = cross_signal_frame(frame, depth);
    ending = result.ending;
    if (!result.found()) return false;
    frame = result.caller;
    if (frame.sp < lowest_sp_) lowest_sp_ = frame.sp;
    return true;
  }

  // Whether a search could add nothing to what a cached rule gave.
  static bool is_final(PackedRule rule, const Step& result) {
    if (rule.shape() == PackedRule::Shape::signal_frame) return true;
    if (!rule.has_distances() || result.status != Step::Status::ended) return false;
    return rule.method() == Method::frame_pointer || result.ending == Ending::stack_unreadable;
  }

  [[gnu::noinline]] Step search(const Position& frame, uint64_t depth) {
    Row row;
    Step result = search_at(frame, depth).run(row);
    if (result.status != Step::Status::needs_registers) [[likely]]
      return result;
    catch_up(frame, depth, row);
    return search_at(frame, depth).run(row);
  }

  Search search_at(const Position& frame, uint64_t depth) {
    return Search(frame, depth == registers_depth_ ? &registers_ : nullptr, memory_, code_, lowest_sp_);
  }

  // The other registers stay behind at the last frame that had them all. When a row needs one, they are brought up to
  // date by unwinding the frames in between again, so the cost is paid only then and at most once a frame.
  void catch_up(const Position& target, uint64_t depth, Row& row) {
    Position frame = position_of_registers(Method::context);
    for (; registers_depth_ < depth; ++registers_depth_) {
      const Step result = Search(frame, &registers_, memory_, code_, UINT64_MAX).run(row);
      if (!result.found()) break;
      recover_registers(frame, row);
      frame = result.caller;
    }
    if (frame.pc != target.pc || frame.sp != target.sp) registers_.known = 0;
    set_registers_position(target, depth);
  }

  [[gnu::noinline]] void recover_registers(const Position& frame, const Row& row) {
    Registers<Arch> caller;
    const uint64_t load_bias = code_.locate(frame.instruction()).load_bias;
    FrameView<Arch, Memory>(frame, &registers_, memory_, load_bias).recover_all(row, caller);
    registers_.known = caller.known;
    for (unsigned number = 0; number < Arch::register_count; ++number) {
      registers_.values[number] = caller.get_or_zero(number);
    }
  }

  Step cross_signal_frame(const Position& frame, uint64_t depth) {
    const uint64_t context = frame.sp + Arch::signal_context_offset;
    for (unsigned number = 0; number < Arch::register_count; ++number) {
      uint64_t value = 0;
      if (!memory_.read(context + Arch::context_offsets[number], value)) return Step::end(Ending::stack_unreadable);
      registers_.set(number, value);
    }
    registers_depth_ = depth + 1;
    registers_interrupted_ = true;
    const Position caller = position_of_registers(Method::signal_frame);
    if (caller.sp <= frame.sp && caller.sp >= lowest_sp_) return Step::end(Ending::stack_loop);
    return {Step::Status::found, Ending::complete, {}, caller};
  }

  Position position_of_registers(Method method) const {
    return {registers_.values[Arch::pc], registers_.values[Arch::sp], registers_.get_or_zero(Arch::fp), method,
            registers_interrupted_};
  }

  void set_registers_position(const Position& frame, uint64_t depth) {
    registers_.set(Arch::pc, frame.pc);
    registers_.set(Arch::sp, frame.sp);
    registers_.set(Arch::fp, frame.fp);
    registers_depth_ = depth;
    registers_interrupted_ = frame.interrupted;
  }

  static PackedRule for_frame(PackedRule rule, const Position& frame) {
    return {rule.bits | (frame.interrupted ? PackedRule::interrupted : 0)};
  }

  Registers<Arch>& registers_;  // of the frame at registers_depth_
  Memory& memory_;
  Code& code_;
  RememberedStack<Arch>* last_walk_ = nullptr;
  uint64_t registers_depth_ = 0;
  uint64_t lowest_sp_ = 0;
  bool registers_interrupted_;
};

}  // namespace unspool
