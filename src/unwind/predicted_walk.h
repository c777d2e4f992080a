#pragma once

// The fastest part of a walk: following lines of predictions, and correcting them from the rule cache.

#include <atomic>
#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/bytes/select.h"
#include "unwind/interfaces.h"
#include "unwind/predictions.h"

namespace unspool {

template <class Arch, class Window, OffersPredictions Code, bool Unloadable = true>
class PredictedWalk {
 public:
  PredictedWalk(const Window& stack, Code& code) : stack_(stack), end_(stack.end()), code_(code) {}

  // `frame` has a return address, and its sp is in the window. Afterwards it is the first frame that was not added.
  // True if that is the outermost.
  template <FrameSink Sink>
  [[gnu::always_inline]] bool run(Frame& frame, Sink& sink) const {
    Word& first = code_.predictions().word_at_start(frame.pc);
    Position at = {frame.pc, frame.sp, frame.fp, {first.load(std::memory_order_relaxed)}};
    if (at.own.address() != at.pc || !holds(at.own, at.sp, at.fp)) [[unlikely]] {
      at.own = learn(first, at.pc, at.sp, at.fp);
      if (!at.own.exists()) return false;
    }
    for (bool goes_on = !at.own.is_outermost(); goes_on;) {
      Word* word = skip_ahead(at, sink);
      if (at.own.is_outermost()) break;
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
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    Guess own;
  };

  static Frame frame_at(const Position& at, const Frame& first) {
    return {at.pc, at.sp, at.fp, at.sp == first.sp ? first.method : Method::dwarf, false};
  }

  // For a frame at the prediction's address.
  [[gnu::always_inline]] bool holds(Guess guess, uint64_t sp, uint64_t fp) const {
    if (guess.is_plain()) [[likely]]
      return true;
    return (guess.is_from_sp() || guess.is_outermost() || guess.has_size(sp, fp)) &&
           (guess.is_permanent() || code_.confirmed_returns().contains(guess.address()));
  }

  [[gnu::always_inline]] Guess learn(Word& word, uint64_t pc, uint64_t sp, uint64_t fp) const {
    const Guess guess = Guess::of({pc, sp, fp}, code_.cached(pc, false));
    if (guess.exists()) [[likely]]
      word.store(guess.word, std::memory_order_relaxed);
    return guess;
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
        scanned = code_.prefetch_rules_above(cfa - 8 * at.own.return_slot(), pc, scanned);
      }
      next = learn(word, pc, cfa, fp);
      if (!next.exists()) [[unlikely]]
        return false;
    }
    sink.add(frame_at(at, first));
    at = {pc, cfa, fp, next};
    return true;
  }

  Word* line_after(const Position& at) const { return opaque(code_.predictions().line_after(at.pc, end_ - at.sp)); }

  // Makes the steps that are predicted, a line at a time, if the sink allows. Returns the word for the next step.
  template <class Sink>
  [[gnu::always_inline]] Word* skip_ahead(Position& at, Sink& sink) const {
    Word* line = line_after(at);
    if constexpr (FillsArray<Sink>) {
      while (sink.room() >= line_length) {
        void** const addresses = sink.next_addresses();
        uint64_t count = 0;
        if (at.own.is_plain() || !at.own.is_like({line[line_length - 1].load(std::memory_order_relaxed)})) [[likely]] {
          count = follow_line<true, true>(line, at, addresses);
        } else if (!Unloadable || at.own.is_permanent()) {
          count = follow_line<false, true>(line, at, addresses);
        } else if (at.own.is_from_sp()) {
          count = follow_line<true, false>(line, at, addresses);
        } else {
          count = follow_line<false, false>(line, at, addresses);
        }
        if (count != line_length) {
          count = opaque(count);
          count %= 16;
          at.pc = at.own.address();
          sink.advance(count);
          return line + count;
        }
        sink.advance(line_length);
        line = line_after(at);
      }
    }
    return line;
  }

  // Returns how many steps it made, plus 16 if the last was to the outermost frame. The plain form takes any kind of
  // frame in its stride; the others stop at one that is not of theirs.
  template <bool FromSp, bool Permanent>
  [[gnu::always_inline]] uint64_t follow_line(const Word* line, Position& at, void** addresses) const {
    const AddressRange module = code_.confirmed_returns();
#pragma GCC unroll 8
    for (uint64_t index = 0; index < line_length; ++index) {
      const uint64_t cfa = at.sp + at.own.size();
      if (cfa > end_) [[unlikely]]
        return index;
      addresses[index] = reinterpret_cast<void*>(at.pc);
      at.pc = return_address(cfa, at.own);
      const Guess next = {line[index].load(std::memory_order_relaxed)};
      if (next.address() != at.pc) [[unlikely]]
        return index;
      const uint64_t fp = FromSp ? callers_fp(cfa, at) : read(cfa - 8 * at.own.return_slot() - 8);
      if constexpr (FromSp && Permanent) {
        if (!next.is_plain()) [[unlikely]] {
          if (!holds(next, cfa, fp)) return index;
          if (next.is_outermost()) {
            at = {at.pc, cfa, fp, next};
            return 16 + index + 1;
          }
        }
      } else if (!next.template is_of_kind<FromSp, Permanent>() || (!Permanent && !module.contains(at.pc)) || (!FromSp && !next.has_size(cfa, fp))) [[unlikely]] {
        return index;
      }
      at = {at.pc, cfa, fp, next};
    }
    return line_length;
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
