#pragma once

// The fastest part of a walk: following lines of predictions, and correcting them from the rule cache.

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/bytes/sanitizers.h"
#include "unwind/bytes/select.h"
#include "unwind/interfaces.h"
#include "unwind/predictions.h"

namespace unspool {

// `Window` is a Region, or a type like it whose bytes are at their own addresses.
template <class Arch, class Window, OffersPredictions Code>
class PredictedWalk {
 public:
  PredictedWalk(const Window& stack, Code& code) : stack_(stack), end_(stack.end()), code_(code) {}

  // `frame` has a return address, and its sp is in the window. Afterwards it is the first frame that was not added.
  // True if that is the outermost.
  template <FrameSink Sink>
  [[gnu::always_inline]] bool run(Frame& frame, Sink& sink) const {
    Word& first = code_.predictions().word_at_start(frame.pc);
    Position at = {frame.pc, frame.sp, frame.fp, load(first)};
    if (at.own.address() != at.pc || !holds(at)) [[unlikely]] {
      if (!learn(first, at)) return false;
    }
    while (!at.own.is_outermost()) {
      Word* word = line_after(at);
      if constexpr (FillsArray<Sink>) word = follow_lines(word, at, sink);
      if (at.own.is_outermost() || !finish_line(word, at, frame, sink)) break;
    }
    frame = frame_at(at, frame);
    return at.own.is_outermost();
  }

 private:
  using Word = PredictionTable::Word;
  static constexpr unsigned line_length = PredictionTable::line_length;

  struct Position {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    Prediction<Arch> own;
  };

  static Frame frame_at(const Position& at, const Frame& first) {
    return {at.pc, at.sp, at.fp, at.sp == first.sp ? first.method : Method::dwarf, false};
  }

  // Given that the prediction has the frame's address.
  [[gnu::always_inline]] bool holds(const Position& at) const {
    if (at.own.is_plain()) [[likely]]
      return true;
    return (at.own.is_from_sp() || at.own.is_outermost() || at.own.has_size(at.sp, at.fp)) &&
           (at.own.is_permanent() || code_.confirmed_returns().contains(at.pc));
  }

  // Gives the frame its prediction from the rule cache, and keeps that in `word`. False if it can have none.
  [[gnu::always_inline]] bool learn(Word& word, Position& at) const {
    const auto learnt = Prediction<Arch>::of({at.pc, at.sp, at.fp}, code_.cached(at.pc, false));
    if (!learnt.exists()) [[unlikely]]
      return false;
    if (learnt.word != at.own.word) word.store(learnt.word, std::memory_order_relaxed);
    at.own = learnt;
    return true;
  }

  // Steps of any kind, one at a time, from `word` to the end of its line. False if one cannot be made.
  template <class Sink>
  [[gnu::always_inline]] bool finish_line(Word* word, Position& at, const Frame& first, Sink& sink) const {
    uint64_t scanned = 0;
    bool has_entered_module = false;  // then the rest of the line is probably right, and faster as a line of its own
    do {
      const uint64_t cfa = at.sp + at.own.size();
      if (cfa > end_ || sink.room() == 0) [[unlikely]]
        return false;
      Position caller = {return_address(cfa, at), cfa, callers_fp(cfa, at), load(*word)};
      if (caller.own.address() != caller.pc) {
        scanned = prefetch_rules_above(cfa - 8 * at.own.return_slot(), scanned);
        if (!learn(*word, caller)) return false;
      } else if (!holds(caller)) [[unlikely]] {
        has_entered_module = !caller.own.is_permanent();
        if (!learn(*word, caller)) return false;
      }
      sink.add(frame_at(at, first));
      at = caller;
    } while (!at.own.is_outermost() && !has_entered_module && !PredictionTable::starts_line(++word));
    return true;
  }

  // A wrong prediction is seldom alone, and then each step waits for a rule from the processor's outer caches.
  // Meanwhile, each word a little further up that could be a return address has its rule fetched. Frames are aligned to
  // 16 bytes, so that is every second word. The scan keeps to the page of `slot`, which has just been read, because a
  // frame may hold a guard page. Returns how far it has come.
  [[gnu::always_inline]] uint64_t prefetch_rules_above(uint64_t slot, uint64_t scanned) const {
    if constexpr (requires { code_.prefetch_rule(slot); } && !is_sanitized) {
      constexpr uint64_t page_size = 4096;
      constexpr uint64_t length = 128;
      constexpr uint64_t least_lead = 256;
      if (scanned > slot + least_lead) return scanned;
      const uint64_t start = std::min(std::max(scanned, slot), (slot | (page_size - 1)) + 1 - length + (slot & 8));
#pragma GCC unroll 8
      for (uint64_t offset = 0; offset < length; offset += 16)
        code_.prefetch_rule(Arch::strip_return_address(read(start + offset)));
      return start + length;
    }
    return scanned;
  }

  // Whole lines, for as long as they hold. Returns the word for the next step.
  template <FillsArray Sink>
  [[gnu::always_inline]] Word* follow_lines(Word* line, Position& at, Sink& sink) const {
    while (sink.array_room() >= line_length) {
      const uint64_t count = follow_line(line, at, sink.next_addresses());
      if (count != line_length || at.own.is_outermost()) {
        const uint64_t steps = opaque(count);
        at.pc = at.own.address();
        sink.advance(steps);
        return line + steps;
      }
      sink.advance(line_length);
      line = line_after(at);
    }
    return line;
  }

  // A line's steps are compiled in three forms, each fastest for one kind of frame. The plain one takes any other in
  // its stride. The others stop there, so they are for a line that also ends with their kind.
  enum class Form : uint8_t { plain, frame_records, in_module };

  [[gnu::always_inline]] uint64_t follow_line(const Word* line, Position& at, void** addresses) const {
    if (!at.own.is_plain()) [[unlikely]] {
      const Prediction<Arch> last = load(line[line_length - 1]);
      if (at.own.is_frame_record() && last.is_frame_record())
        return follow_line<Form::frame_records>(line, at, addresses);
      if (at.own.is_from_sp() && last.is_from_sp() && code_.confirmed_returns().contains(last.address()))
        return follow_line<Form::in_module>(line, at, addresses);
    }
    return follow_line<Form::plain>(line, at, addresses);
  }

  // Returns how many steps it made, and may leave `at.pc` one further.
  template <Form Kind>
  [[gnu::always_inline]] uint64_t follow_line(const Word* line, Position& at, void** addresses) const {
    const AddressRange module = code_.confirmed_returns();
#pragma GCC unroll 8
    for (uint64_t index = 0; index < line_length; ++index) {
      const uint64_t cfa = at.sp + at.own.size();
      if (cfa > end_) [[unlikely]]
        return index;
      addresses[index] = reinterpret_cast<void*>(at.pc);
      at.pc = return_address(cfa, at);
      const Prediction<Arch> next = load(line[index]);
      if (next.address() != at.pc) [[unlikely]]
        return index;
      const uint64_t fp = Kind == Form::frame_records ? read(cfa - 8 * at.own.return_slot() - 8) : callers_fp(cfa, at);
      const Position caller = {at.pc, cfa, fp, next};
      if constexpr (Kind == Form::frame_records) {
        if (!next.is_frame_record() || !next.has_size(cfa, fp) || !(next.is_permanent() || module.contains(at.pc)))
            [[unlikely]] {
          return index;
        }
      } else if constexpr (Kind == Form::in_module) {
        if (!next.is_from_sp() || !module.contains(at.pc)) [[unlikely]]
          return index;
      } else if (!next.is_plain()) [[unlikely]] {
        if (!holds(caller)) return index;
        if (next.is_outermost()) {
          at = caller;
          return index + 1;
        }
      }
      at = caller;
    }
    return line_length;
  }

  Word* line_after(const Position& at) const { return opaque(code_.predictions().line_after(at.pc, end_ - at.sp)); }
  static Prediction<Arch> load(const Word& word) { return {word.load(std::memory_order_relaxed)}; }
  uint64_t read(uint64_t address) const { return word_at(address + stack_.to_host()); }

  uint64_t return_address(uint64_t cfa, const Position& at) const {
    return Arch::strip_return_address(read(cfa - 8 * at.own.return_slot()));
  }

  // The slot is kept inverted so that this takes one instruction to address it.
  uint64_t callers_fp(uint64_t cfa, const Position& at) const {
    const uint64_t inverted = opaque(~at.own.fp_slot());
    return select(inverted != UINT64_MAX, read(cfa - 8 * at.own.return_slot() + 8 * (inverted + 1)), at.fp);
  }

  const Window& stack_;
  const uint64_t end_;
  Code& code_;
};

}  // namespace unspool
