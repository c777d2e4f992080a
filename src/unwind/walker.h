#pragma once

// The stack walker. It has two paths that give the same frames: a tight loop that tracks pc, sp and fp through cached
// rules, and a general step for everything else. It allocates nothing, takes no lock and throws nothing.

#include <cstdint>
#include <type_traits>
#include <utility>

#include "unwind/arch/registers.h"
#include "unwind/cached_walk.h"
#include "unwind/caller_search.h"
#include "unwind/interfaces.h"

namespace unspool {

template <class Arch, StackMemory Memory, CodeSource Code>
class Walker {
 public:
  // The walk starts at `registers`, and changes them.
  Walker(Registers<Arch>& registers, bool interrupted, Memory& memory, Code& code)
      : registers_(registers), memory_(memory), code_(code), registers_interrupted_(interrupted) {}

  template <FrameSink Sink>
  [[gnu::always_inline]] Ending walk(Sink& sink) {
    Frame frame = frame_of_registers(Method::context);
    return walk_from(frame, sink);
  }

  // The sink has all the frames before this one already. The walk changes `frame`.
  template <FrameSink Sink>
  [[gnu::always_inline]] Ending walk_from(Frame& frame, Sink& sink) {
    lowest_sp_ = registers_.values[Arch::sp];
    Ending ending = Ending::depth_limit;
    while (true) {
      const PackedRule rule = CachedWalk<Arch, Window, Code, Sink>::run(memory_.window(), code_, frame, sink);
      if (sink.room() == 0) break;
      sink.add(frame);
      if (rule.shape() == PackedRule::Shape::outermost) {
        ending = Ending::complete;
        break;
      }
      Step::Status status;
      while ((status = step(frame, rule, sink.count() - 1, ending)) == Step::Status::needs_registers) [[unlikely]] {
        restore_registers(frame, sink.count() - 1);  // after which no step asks for more
      }
      if (status != Step::Status::found) break;
    }
    if constexpr (requires { memory_.finish(frame.sp); }) memory_.finish(frame.sp);
    return ending;
  }

  // For a sink to call: the registers of the frame that it is being given, as far as they can be recovered.
  const Registers<Arch>& registers_of(const Frame& frame, uint64_t depth) {
    if (depth != registers_depth_ && search_space() != nullptr) restore_registers(frame, depth);
    if (depth != registers_depth_) registers_.known = 0;
    move_registers_to(frame, depth);
    return registers_;
  }

 private:
  using Window = decltype(std::declval<Memory>().window());
  using Search = CallerSearch<Arch, Memory, Code>;

  // Moves `frame`, which is at `depth`, to its caller, or says why there is none.
  [[gnu::noinline, gnu::flatten]] Step::Status step(Frame& frame, PackedRule rule, uint64_t depth, Ending& ending) {
    Step result = Step::end(Ending::stack_unreadable, rule);
    if (rule.has_distances()) result = callee(frame, depth).by_rule(rule);
    if (!result.found() && !is_final(rule, result)) {
      SearchSpace<Arch>* const space = search_space();
      result = space != nullptr ? Search(callee(frame, depth), *space).run() : Step::end(Ending::no_unwind_info);
      if (result.status == Step::Status::needs_registers) [[unlikely]]
        return result.status;
      if (result.found() && has_left_memory(frame, result, depth)) [[unlikely]]
        result = Step::end(Ending::stack_unreadable);
      // Whether an interrupted pc is in a signal's trampoline can depend on the stack.
      const bool is_transient = frame.interrupted && result.rule.shape() == PackedRule::Shape::signal_frame;
      if (result.rule.exists() && !is_transient) code_.cache(frame.pc, for_frame(result.rule, frame));
    }
    if (result.rule.shape() == PackedRule::Shape::signal_frame) result = cross_signal_frame(frame, depth);
    if (!result.found()) {
      ending = result.ending;
      return Step::Status::ended;
    }
    frame = result.caller;
    if (frame.sp < lowest_sp_) lowest_sp_ = frame.sp;
    return Step::Status::found;
  }

  // A row can give a caller without reading the stack, and a wrong one would then climb through all addresses,
  // or stay at one.
  bool has_left_memory(const Frame& frame, const Step& result, uint64_t depth) {
    constexpr uint64_t suspicious_depth = 1024;
    uint64_t word = 0;
    return !result.rule.has_distances() && depth > suspicious_depth &&
           ((result.caller.sp == frame.sp && !frame.interrupted) || !memory_.read(result.caller.sp - 8, word));
  }

  // Whether a search could add nothing to what a cached rule gave.
  static bool is_final(PackedRule rule, const Step& result) {
    if (rule.shape() == PackedRule::Shape::signal_frame) return true;
    if (!rule.has_distances() || !result.ended()) return false;
    return rule.method() == Method::frame_pointer || result.ending == Ending::stack_unreadable;
  }

  SearchSpace<Arch>* search_space() {
    if constexpr (LendsSpace<Code>) {
      return code_.search_space();
    } else {
      return &own_space_;
    }
  }

  Callee<Arch, Memory, Code> callee(const Frame& frame, uint64_t depth) {
    return {frame, depth == registers_depth_ ? &registers_ : nullptr, memory_, code_, lowest_sp_};
  }

  // The other registers stay behind at the last frame that had them all. When a row needs one, they are brought up to
  // date by unwinding the frames in between again, so the cost is paid only then and at most once a frame.
  [[gnu::noinline, gnu::flatten]] void restore_registers(const Frame& target, uint64_t depth) {
    SearchSpace<Arch>& space = *search_space();
    Frame frame = frame_of_registers(Method::context);
    for (; registers_depth_ < depth; ++registers_depth_) {
      const Step result = Search({frame, &registers_, memory_, code_, UINT64_MAX}, space).run();
      if (!result.found()) break;
      recover_callers_registers(frame, *result.row);
      frame = result.caller;
    }
    if (frame.pc != target.pc || frame.sp != target.sp) registers_.known = 0;
    move_registers_to(target, depth);
  }

  [[gnu::noinline]] void recover_callers_registers(const Frame& frame, const Row& row) {
    Registers<Arch> caller;
    const uint64_t load_bias = code_.locate(frame.instruction()).load_bias;
    FrameView<Arch, Memory>(frame, &registers_, memory_, load_bias).recover_all(row, caller);
    registers_.known = caller.known;
    for (unsigned number = 0; number < Arch::register_count; ++number) {
      registers_.values[number] = caller.get_or_zero(number);
    }
  }

  [[gnu::noinline]] Step cross_signal_frame(const Frame& frame, uint64_t depth) {
    const uint64_t context = frame.sp + Arch::signal_context_offset;
    for (unsigned number = 0; number < Arch::register_count; ++number) {
      uint64_t value = 0;
      if (!memory_.read(context + Arch::context_offsets[number], value)) return Step::end(Ending::stack_unreadable);
      registers_.set(number, value);
    }
    registers_depth_ = depth + 1;
    registers_interrupted_ = true;
    const Frame caller = frame_of_registers(Method::signal_frame);
    if (caller.sp <= frame.sp && caller.sp >= lowest_sp_) return Step::end(Ending::stack_loop);
    return {caller, Step::Status::found};
  }

  Frame frame_of_registers(Method method) const {
    return {registers_.values[Arch::pc], registers_.values[Arch::sp], registers_.get_or_zero(Arch::fp), method,
            registers_interrupted_};
  }

  void move_registers_to(const Frame& frame, uint64_t depth) {
    registers_.set(Arch::pc, frame.pc);
    registers_.set(Arch::sp, frame.sp);
    registers_.set(Arch::fp, frame.fp);
    registers_depth_ = depth;
    registers_interrupted_ = frame.interrupted;
  }

  // At a call, everything that a frame has saved lies above its sp. The fast loops count on that.
  static PackedRule for_frame(PackedRule rule, const Frame& frame) {
    if (frame.interrupted) return {rule.bits | PackedRule::interrupted};
    const uint64_t lowest_slot = rule.return_slot<Arch>() + rule.fp_slot<Arch>();
    const bool is_odd = rule.return_slot<Arch>() == 0 || lowest_slot > rule.cfa_words<Arch>();
    return rule.shape() == PackedRule::Shape::from_sp && is_odd ? PackedRule::of(PackedRule::Shape::general) : rule;
  }

  Registers<Arch>& registers_;  // of the frame at registers_depth_
  Memory& memory_;
  Code& code_;
  uint64_t registers_depth_ = 0;
  uint64_t lowest_sp_ = 0;
  bool registers_interrupted_;
  struct NoSpace {};
  std::conditional_t<LendsSpace<Code>, NoSpace, SearchSpace<Arch>> own_space_;
};

}  // namespace unspool
