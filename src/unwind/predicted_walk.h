#pragma once

// The fastest part of a walk: following lines of predictions, and correcting them from the rule cache.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/predictions.h"

namespace unspool {

// Keeps the compiler from reasoning about a value, and so from undoing the way in which it is computed.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

// With no branch: whether a function saves fp is as good as random.
[[gnu::always_inline]] inline uint64_t select(bool condition, uint64_t if_true, uint64_t if_false) {
  const uint64_t loaded = opaque(if_true);
  return __builtin_expect_with_probability(condition, true, 0.5) ? loaded : if_false;
}

template <class Arch, class Window, OffersPredictions Code, FrameSink Sink>
class PredictedWalk {
 public:
  // `frame` has a return address, and its sp is in the window.
  PredictedWalk(const Window& stack, Code& code, Frame& frame, Sink& sink)
      : stack_(stack), code_(code), frame_(frame), sink_(sink) {}

  // Afterwards the frame is the first that was not added. True if that is the outermost.
  [[gnu::always_inline]] bool run() {
    Line& first = code_.predictions().line_at_start(frame_.pc);
    Guess own = {first.get(0)};
    if (!holds(own, frame_)) [[unlikely]] {
      own = learn(first, 0, frame_, code_);
      if (!own.exists()) return false;
    }
    if (own.is_outermost()) return true;
    return follow_lines(stack_, code_, frame_, sink_, own);
  }

 private:
  using Guess = Prediction<Arch>;
  using Line = PredictionTable::Line;
  static constexpr unsigned line_length = PredictionTable::line_length;

  // The current frame, whose prediction holds.
  struct Position {
    uint64_t sp;
    uint64_t fp;
    Guess own;
  };

  [[gnu::always_inline]] bool holds(Guess guess, const Frame& frame) const {
    if (guess.address() != frame.pc) return false;
    if (guess.template is_of_kind<true, true>()) [[likely]]
      return true;
    return (guess.is_from_sp() || guess.is_outermost() || guess.has_size(frame.sp, frame.fp)) &&
           (guess.is_permanent() || code_.is_confirmed(frame.pc - 1));
  }

  [[gnu::always_inline]] static Guess learn(Line& line, unsigned index, const Frame& frame, Code& code) {
    const Guess guess = Guess::of(frame, code.cached(frame.pc, false));
    if (guess.exists()) line.set(index, guess.word);
    return guess;
  }

  [[gnu::always_inline]] bool follow_lines(const Window& stack, Code& code, Frame& frame, Sink& result, Guess own) {
    Position at = {frame.sp, frame.fp, own};
    Sink sink = result;
    const uint64_t first_sp = frame.sp;
    bool is_outermost = false;
    for (bool goes_on = true; goes_on;) {
      Line* line;
      unsigned index = 0;
      if constexpr (FillsArray<Sink>) {
        index = at.own.template is_of_kind<true, true>() ? follow_whole_lines<true, true>(at, sink, line)
                : at.own.is_permanent()    ? follow_whole_lines<false, true>(at, sink, line)
                : at.own.is_from_sp() ? follow_whole_lines<true, false>(at, sink, line)
                                                           : follow_whole_lines<false, false>(at, sink, line);
      } else {
        line = &line_after(at);
      }
      for (; index < line_length; ++index) {
        const uint64_t cfa = at.sp + at.own.size();
        if (cfa > stack.end() || sink.room() == 0) [[unlikely]] {
          goes_on = false;
          break;
        }
        const Frame caller = {return_address(cfa, at.own), cfa, callers_fp(cfa, at), Method::dwarf, false};
        Guess next = {line->get(index)};
        if (!holds(next, caller)) {
          next = learn(*line, index, caller, code);
          if (!next.exists()) [[unlikely]] {
            goes_on = false;
            break;
          }
        }
        sink.add({at.own.address(), at.sp, at.fp, at.sp == first_sp ? frame.method : Method::dwarf, false});
        at = {cfa, caller.fp, next};
        if (next.is_outermost()) {
          is_outermost = true;
          goes_on = false;
          break;
        }
      }
    }
    frame = {at.own.address(), at.sp, at.fp, at.sp == first_sp ? frame.method : Method::dwarf, false};
    result = sink;
    return is_outermost;
  }

  Line& line_after(const Position& at) const {
    return code_.predictions().line_after(at.own.address(), stack_.end() - at.sp);
  }

  // Goes on while the predictions hold and are of one kind. Returns the index in `line` of the first that it left.
  template <bool FromSp, bool Permanent>
  [[gnu::always_inline]] unsigned follow_whole_lines(Position& at, Sink& sink, Line*& line) const {
    while (true) {
      line = opaque(&line_after(at));
      if (sink.room() < line_length) [[unlikely]]
        return 0;
      const unsigned count = opaque(follow_line<FromSp, Permanent>(*line, at, sink.next_addresses()));
      sink.advance(count);
      if (count != line_length) return count;
    }
  }

  template <bool FromSp, bool Permanent>
  [[gnu::always_inline]] unsigned follow_line(const Line& line, Position& at, void** addresses) const {
    const uint64_t end = stack_.end();
    uint64_t pc = at.own.address();
#pragma GCC unroll 8
    for (unsigned index = 0; index < line_length; ++index) {
      const uint64_t cfa = at.sp + at.own.size();
      if (cfa > end) [[unlikely]]
        return index;
      addresses[index] = reinterpret_cast<void*>(pc);
      pc = return_address(cfa, at.own);
      const Guess next = {line.get(index)};
      if (next.address() != pc || !next.template is_of_kind<FromSp, Permanent>()) [[unlikely]]
        return index;
      uint64_t fp = 0;
      if constexpr (!FromSp) {
        fp = read(cfa - 8 * at.own.return_slot() - 8);
        if (!next.has_size(cfa, fp)) [[unlikely]]
          return index;
      } else {
        fp = callers_fp(cfa, at);
      }
      if (!Permanent && !code_.is_confirmed(pc - 1)) [[unlikely]]
        return index;
      at = {cfa, fp, next};
    }
    return line_length;
  }

  uint64_t read(uint64_t address) const { return word_at(address + stack_.to_host()); }

  uint64_t return_address(uint64_t cfa, Guess own) const {
    return Arch::strip_return_address(read(cfa - 8 * own.return_slot()));
  }

  uint64_t callers_fp(uint64_t cfa, const Position& at) const {
    const uint64_t slot = at.own.fp_slot();
    return select(slot != 0, read(cfa - 8 * at.own.return_slot() + 8 * opaque(-slot)), at.fp);
  }

  const Window stack_;
  Code& code_;
  Frame& frame_;
  Sink& sink_;
};

}  // namespace unspool
