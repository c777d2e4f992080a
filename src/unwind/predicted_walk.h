#pragma once

// The fastest part of a walk: following lines of predictions, and correcting them from the rule cache.

#include <atomic>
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

template <class Arch, class Window, OffersPredictions Code>
class PredictedWalk {
 public:
  PredictedWalk(const Window& stack, Code& code) : stack_(stack), end_(stack.end()), code_(code) {}

  // `frame` has a return address, and its sp is in the window. Afterwards it is the first frame that was not added.
  // True if that is the outermost.
  template <FrameSink Sink>
  [[gnu::always_inline]] bool run(Frame& frame, Sink& sink) const {
    Word& first = code_.predictions().word_at_start(frame.pc);
    Position at = {frame.sp, frame.fp, {first.load(std::memory_order_relaxed)}};
    if (at.own.address() != frame.pc || !holds(at.own, at.sp, at.fp)) [[unlikely]] {
      at.own = learn_first(first, code_, frame.pc, frame.sp, frame.fp);
      if (!at.own.exists()) return false;
    }
    bool goes_on = !at.own.is_outermost();
    while (goes_on) {
      Word* word = skip_ahead(at, sink);
      uint64_t scanned = 0;
      do {
        goes_on = follow_or_learn(at, *word, scanned, frame, sink) && !at.own.is_outermost();
      } while (goes_on && !PredictionTable::starts_line(++word));
    }
    frame = frame_at(at, frame);
    return at.own.is_outermost();
  }

 private:
  using Guess = Prediction<Arch>;
  using Word = PredictionTable::Word;
  static constexpr unsigned line_length = PredictionTable::line_length;

  // The current frame, whose prediction holds.
  struct Position {
    uint64_t sp;
    uint64_t fp;
    Guess own;
  };

  static Frame frame_at(const Position& at, const Frame& first) {
    return {at.own.address(), at.sp, at.fp, at.sp == first.sp ? first.method : Method::dwarf, false};
  }

  // For a frame at the prediction's address.
  [[gnu::always_inline]] bool holds(Guess guess, uint64_t sp, uint64_t fp) const {
    if (guess.template is_of_kind<true, true>()) [[likely]]
      return true;
    return (guess.is_outermost() || guess.is_from_sp() || guess.has_size(sp, fp)) &&
           (guess.is_permanent() || code_.confirmed_returns().contains(guess.address()));
  }

  [[gnu::always_inline]] static Guess learn(Word& word, Code& code, const Frame& frame) {
    const Guess guess = Guess::of(frame, code.cached(frame.pc, false));
    if (guess.exists()) [[likely]]
      word.store(guess.word, std::memory_order_relaxed);
    return guess;
  }

  [[gnu::noinline]] static Guess learn_first(Word& word, Code& code, uint64_t pc, uint64_t sp, uint64_t fp) {
    return learn(word, code, {pc, sp, fp});
  }

  // One step of any kind. False if it cannot be made.
  template <class Sink>
  [[gnu::always_inline]] bool follow_or_learn(Position& at, Word& word, uint64_t& scanned, const Frame& first, Sink& sink) const {
    const uint64_t cfa = at.sp + at.own.size();
    if (cfa > end_ || sink.room() == 0) [[unlikely]]
      return false;
    const uint64_t pc = return_address(cfa, at.own);
    const uint64_t fp = callers_fp(cfa, at);
    Guess next = {word.load(std::memory_order_relaxed)};
    if (next.address() != pc || !holds(next, cfa, fp)) {
      if constexpr (requires { code_.prefetch_rules_above(cfa, pc, scanned); }) {
        if (next.address() != pc) scanned = code_.prefetch_rules_above(cfa - 8 * at.own.return_slot(), pc, scanned);
      }
      next = learn(word, code_, {pc, cfa, fp});
      if (!next.exists()) [[unlikely]]
        return false;
    }
    sink.add(frame_at(at, first));
    at = {cfa, fp, next};
    return true;
  }

  Word* line_after(const Position& at) const { return code_.predictions().line_after(at.own.word, end_ - at.sp); }

  // Makes the steps that are predicted and of one kind, if the sink allows. Returns the word for the next step.
  template <class Sink>
  [[gnu::always_inline]] Word* skip_ahead(Position& at, Sink& sink) const {
    if constexpr (FillsArray<Sink>) {
      void** const start = sink.next_addresses();
      Run run = {at.sp, at.fp, at.own, start, start + sink.room()};
      Word* word = nullptr;
      if (at.own.template is_of_kind<true, true>()) [[likely]] {
        word = follow_lines<true, true>(run);
      } else {
        Run moved = {at.sp, at.fp, at.own, run.next, run.end};  // so that `run` itself can live in registers
        word = follow_other_kinds(stack_, code_, moved);
        run.at.sp = opaque(moved.at.sp), run.at.fp = opaque(moved.at.fp), run.at.own = moved.at.own, run.next = opaque(moved.next);
      }
      at = {run.at.sp, run.at.fp, run.at.own};
      sink.advance(run.next - start);
      return word;
    }
    return line_after(at);
  }

  struct Run {
    Position at;
    void** next;
    void** end;
  };

  [[gnu::noinline]] static Word* follow_other_kinds(const Window& stack, Code& code, Run& result) {
    const PredictedWalk walk(stack, code);
    Run run = result;
    Word* const word = run.at.own.is_permanent()  ? walk.follow_lines<false, true>(run)
                       : run.at.own.is_from_sp() ? walk.follow_lines<true, false>(run)
                                             : walk.follow_lines<false, false>(run);
    result = run;
    return word;
  }

  template <bool FromSp, bool Permanent>
  [[gnu::always_inline]] Word* follow_lines(Run& run) const {
    const AddressRange module = code_.confirmed_returns();
    Position& at = run.at;
    while (true) {
      Word* const line = opaque(line_after(at));
      if (run.end - run.next < line_length) [[unlikely]]
        return line;
      uint64_t pc = at.own.address();
      uint64_t index = 0;
#pragma GCC unroll 8
      for (; index < line_length; ++index) {
        const uint64_t cfa = at.sp + at.own.size();
        if (cfa > end_) [[unlikely]]
          break;
        run.next[index] = reinterpret_cast<void*>(pc);
        pc = return_address(cfa, at.own);
        const Guess next = {line[index].load(std::memory_order_relaxed)};
        if (next.address() != pc || !next.template is_of_kind<FromSp, Permanent>()) [[unlikely]]
          break;
        if (!Permanent && !module.contains(pc)) [[unlikely]]
          break;
        const uint64_t fp = FromSp ? callers_fp(cfa, at) : read(cfa - 8 * at.own.return_slot() - 8);
        if (!FromSp && !next.has_size(cfa, fp)) [[unlikely]]
          break;
        at = {cfa, fp, next};
      }
      if (index != line_length) {
        index = opaque(index);
        run.next += index;
        return line + index;
      }
      run.next += line_length;
    }
  }

  uint64_t read(uint64_t address) const { return word_at(address + stack_.to_host()); }

  uint64_t return_address(uint64_t cfa, Guess own) const {
    return Arch::strip_return_address(read(cfa - 8 * own.return_slot()));
  }

  uint64_t callers_fp(uint64_t cfa, const Position& at) const {
    const uint64_t inverted = opaque(~at.own.fp_slot());
    return select(inverted != UINT64_MAX, read(cfa - 8 * at.own.return_slot() + 8 * (inverted + 1)), at.fp);
  }

  const Window& stack_;
  const uint64_t end_;
  Code& code_;
};

}  // namespace unspool
