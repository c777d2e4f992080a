#pragma once

// One step of a walk: applying a rule or a CFI row to a frame, and checking that the caller it gives is plausible.

#include <cstdint>

#include "unwind/frame_view.h"
#include "unwind/interfaces.h"

namespace unspool {

struct Step {
  enum class Status : uint8_t {
    found,
    ended,
    needs_registers,  // besides pc, sp and fp
    declined,         // a candidate of CallerSearch does not apply to the frame
  };

  [[no_unique_address]] Frame caller;  // the next three fit in its padding, and each Step takes stack
  Status status = Status::declined;
  Ending ending = Ending::no_unwind_info;
  PackedRule rule;           // what to cache for the frame's pc, if anything
  const Row* row = nullptr;  // that gave the caller; valid until the next search

  static Step decline() { return {}; }
  static Step end(Ending ending, PackedRule rule = {}) { return {{}, Status::ended, ending, rule}; }
  static Step outermost() { return end(Ending::complete, PackedRule::of(PackedRule::Shape::outermost)); }

  bool found() const { return status == Status::found; }
  bool ended() const { return status == Status::ended; }
  bool declined() const { return status == Status::declined; }
  bool ended_with(Ending why) const { return ended() && ending == why; }
};

constexpr uint64_t largest_frame = 8 << 20;

// Whether a frame could return there. In code that cannot be read, it could anywhere.
template <class Arch, CodeSource Code>
bool is_return_address(Code& code, uint64_t address) {
  if (code.cached(address, false).exists()) return true;
  const CodeSite site = code.locate(address - 1);
  if (!site.executable) return false;
  if (site.instructions.empty() || Arch::follows_call(site.instructions, address)) return true;
  if constexpr (KnowsRuntimes<Code>) {
    if (code.is_planted_return(address)) return true;
  }
  return Arch::is_signal_return(site.instructions, address, false) || Arch::is_fiber_exit(site.instructions, address);
}

// The frame that a step starts from, with all that the step may read.
template <class Arch, StackMemory Memory, CodeSource Code>
struct Callee {
  const Frame& frame;
  const Registers<Arch>* registers;  // null if only the frame's pc, sp and fp are known
  Memory& memory;
  Code& code;
  uint64_t lowest_sp;  // of the walk so far

  // The rule must have distances.
  Step by_rule(PackedRule rule) const {
    Step step = Step::end(Ending::no_unwind_info, rule);
    validate(FrameView(frame, registers, memory).apply(rule, step.caller), step);
    return step;
  }

  [[gnu::noinline]] Step by_row(const Row& row, Method method, uint64_t load_bias = 0) const {
    Step step = Step::end(Ending::complete, pack<Arch>(row, method));
    step.row = &row;
    if (row.is_outermost()) return step;
    const FrameView view(frame, registers, memory, load_bias);
    validate(step.rule.has_distances() ? view.apply(step.rule, step.caller) : view.apply(row, method, step.caller),
             step);
    return step;
  }

 private:
  void validate(EvaluationError error, Step& step) const {
    const bool is_guess = step.rule.method() == Method::frame_pointer;
    if (is_guess && (frame.fp % word_size<Arch> != 0 || frame.fp - frame.sp >= largest_frame)) {
      step.ending = Ending::no_unwind_info;
    } else if (error == EvaluationError::unknown_register && registers == nullptr) {
      step.status = Step::Status::needs_registers;
    } else if (error != EvaluationError::none) {
      step.ending = error == EvaluationError::unreadable_memory ? Ending::stack_unreadable : Ending::bad_table;
    } else if (!makes_progress(step)) {
      step.ending = Ending::stack_loop;
    } else if (!step.caller.interrupted && !is_return_address<Arch>(code, step.caller.pc)) {
      step.ending = is_guess ? Ending::no_unwind_info : Ending::bad_return_address;
    } else {
      step.status = Step::Status::found;
    }
  }

  // A caller lies above its callee, or on another stack. Each move to a lower stack must reach a new low, so no walk
  // goes round in circles.
  // Only a frame that has made no call can share its caller's sp, or one that keeps its return address in a register.
  bool makes_progress(const Step& step) const {
    const Frame& caller = step.caller;
    const bool may_lack_frame =
        frame.interrupted || (has_link_register<Arch> && !step.rule.has_distances() && caller.pc != frame.pc);
    return caller.sp > frame.sp || (caller.sp == frame.sp && may_lack_frame && !caller.interrupted) ||
           caller.sp < lowest_sp;
  }
};

}  // namespace unspool
