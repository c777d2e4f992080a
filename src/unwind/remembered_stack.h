#pragma once

// A thread's last walk. Successive stacks mostly share their outer frames. Once a new walk reaches a remembered frame
// with the same pc, sp and (where a later rule uses it) fp, the rest follows if the stack still holds the same words in
// the slots that the walk would read. Checking that takes loads that do not wait for each other, and no rule lookups,
// and is exact: every word that the result depends on is compared.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/packed_rule.h"

namespace unspool {

// All zeros is the empty state. It is for one walk at a time.
template <class Arch>
class RememberedStack {
 public:
  // False while it is backing off. Otherwise the walk must end with finish(). Remembered frames are
  // used only within one `epoch` of the code.
  bool begin(uint64_t epoch) {
    if (walks_to_skip_ > 0) {
      --walks_to_skip_;
      return false;
    }
    if (epoch != epoch_) size_ = 0;
    epoch_ = epoch;
    entries_[capacity] = {0, UINT64_MAX, 0, {}, {}, barrier};
    cursor_ = capacity - size_;
    fresh_count_ = run_begin_ = run_end_ = replayed_ = 0;
    active_ = true;
    return true;
  }

  bool is_active() const { return active_; }

  // Takes each frame with a return address, in order, unless replay() gave it. `via` is the rule that led to it, or
  // none if that step must be taken afresh in every walk; its unloadable bit asks for the frame's module to be
  // confirmed in every walk. True if replay() can go on from here.
  [[gnu::always_inline]] bool visit(const Frame& frame, PackedRule via, const Region& stack, uint64_t epoch) {
    if (!via.exists() && frame.sp <= last_sp()) [[unlikely]]
      start_over();
    // How far to go is as good as random, so the first steps are taken without a branch.
    uint64_t cursor = cursor_;
    cursor += (entries_[cursor].sp < frame.sp ? 1 : 0);
    cursor += (entries_[cursor].sp < frame.sp ? 1 : 0);
    cursor += (entries_[cursor].sp < frame.sp ? 1 : 0);
    while (entries_[cursor].sp < frame.sp) ++cursor;
    cursor_ = static_cast<uint32_t>(cursor);
    const Entry& old = entries_[cursor_];
    const bool matches =
        ((old.sp ^ frame.sp) | (old.pc ^ frame.pc)) == 0 && ((old.flags & needs_fp) == 0 || old.fp == frame.fp);
    if (!matches || epoch != epoch_ || !stack.contains(frame.sp, entries_[capacity - 1].sp - frame.sp)) {
      record(frame, via);
      return false;
    }
    const bool continues_run = has_run() && cursor_ == run_end_ && !via.exists() && (old.flags & barrier) != 0;
    if (!continues_run) {
      if (has_run()) keep_run_as_fresh();
      run_begin_ = cursor_;
      run_via_ = via;
    }
    return true;
  }

  // Adds frames for as long as the stack is as it was. `frame` becomes the last one known, which is not added yet.
  template <class Window, class Code, class Sink>
  [[gnu::always_inline]] void replay(Frame& frame, const Window& stack, Code& code, Sink& sink) {
    const Entry* const first = &entries_[cursor_];
    const Entry* entry = first;
    const uint64_t to_host = stack.to_host();
    entries_[cursor_].method = frame.method;
    for (const Entry* end = entry; entry == end && (entry[1].flags & barrier) == 0 && sink.room() > 0;) {
      const Entry& next = entry[1];
      if ((next.via.bits & PackedRule::unloadable) != 0) {
        // Only a module that the stack really leads to is certain to be there to ask about.
        if (!holds_return_address(next, to_host) || !code.cached(next.pc, false).exists() || code.epoch() != epoch_)
          break;
      }
      end = entry + (next.stretch < sink.room() ? next.stretch : sink.room());
      entry = (next.flags & checks_fp) != 0 ? replay_stretch<true>(entry, end, to_host, sink)
                                            : replay_stretch<false>(entry, end, to_host, sink);
    }
    // A saved fp that no remembered rule uses was not compared, so it is read now.
    const Entry* saver = entry;
    while (saver != first && saver->via.template fp_slot<Arch>() == 0) --saver;
    frame = {entry->pc, entry->sp, saver != first ? word_at(fp_slot(*saver) + to_host) : frame.fp, entry->method,
             false};
    run_fp_ = frame.fp;
    replayed_ += static_cast<uint32_t>(entry - first);
    cursor_ = run_end_ = static_cast<uint32_t>(entry + 1 - entries_);
  }

  void finish() {
    const uint32_t join = has_run() ? run_begin_ : capacity;
    back_off_after_misses();
    // While the innermost few frames differ in every walk, keeping them is mostly wasted work.
    unstable_walks_ = has_run() && fresh_count_ > 0 && 4 * fresh_count_ < replayed_ ? unstable_walks_ + 1 : 0;
    if (unstable_walks_ > 2 && unstable_walks_ % 8 != 0) fresh_count_ = 0;
    size_ = capacity - join + fresh_count_;
    if (fresh_count_ > 0) join_fresh(join);
  }

 private:
  static constexpr uint32_t capacity = 508;     // with the rest, just under 16 KB
  static constexpr uint32_t max_fresh = 448;    // leaves room for a full stack to grow deeper
  static constexpr uint32_t long_enough = 256;  // not worth copying in order to add outer frames
  static constexpr uint32_t tolerated_misses = 4;
  static constexpr uint32_t longest_back_off = 64;

  static constexpr uint8_t barrier = 1;    // replay stops before this frame
  static constexpr uint8_t checks_fp = 2;  // its fp comes from the stack, and is needed
  static constexpr uint8_t needs_fp = 4;   // a rule uses its fp before the next barrier

  struct Entry {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    PackedRule via;
    Method method;
    uint8_t flags;
    uint16_t stretch;  // how many entries from this one on are checked in the same way
  };

  static uint64_t return_slot(const Entry& entry) { return entry.sp - 8 * entry.via.template return_slot<Arch>(); }
  static uint64_t fp_slot(const Entry& entry) { return return_slot(entry) - 8 * entry.via.template fp_slot<Arch>(); }

  // An entry's slots lie between its callee's sp and its own, so visit()'s one bounds check covers them all.
  static bool holds_return_address(const Entry& entry, uint64_t to_host) {
    return Arch::strip_return_address(word_at(return_slot(entry) + to_host)) == entry.pc;
  }

  template <bool ChecksFp, class Sink>
  [[gnu::always_inline]] static const Entry* replay_stretch(const Entry* entry, const Entry* end, uint64_t to_host,
                                                            Sink& sink) {
    const uint64_t to_fp_slot = fp_slot(entry[1]) - entry[1].sp + to_host;
    uint64_t pc = entry->pc;
#pragma GCC unroll 8
    for (; entry != end; ++entry) {
      const Entry& next = entry[1];
      const uint64_t next_pc = Arch::strip_return_address(word_at(return_slot(next) + to_host));
      if (next_pc != next.pc || (ChecksFp && word_at(next.sp + to_fp_slot) != next.fp)) [[unlikely]]
        break;
      sink.add({pc, entry->sp, 0, entry->method, false});
      pc = next_pc;
    }
    return entry;
  }

  bool has_run() const { return run_end_ != 0; }

  uint64_t last_sp() const {
    if (has_run()) return entries_[run_end_ - 1].sp;
    return fresh_count_ > 0 ? entries_[fresh_count_ - 1].sp : 0;
  }

  // The walk has moved to a lower stack. Entries must rise, so what it has seen so far is dropped.
  [[gnu::noinline]] void start_over() {
    if (has_run()) size_ = capacity - run_begin_;
    cursor_ = capacity - size_ > fresh_count_ ? capacity - size_ : fresh_count_;
    size_ = capacity - cursor_;
    fresh_count_ = run_end_ = 0;
  }

  [[gnu::always_inline]] void record(const Frame& frame, PackedRule via) {
    if (has_run()) [[unlikely]] {
      active_ = cursor_ < capacity || fresh_count_ + (run_end_ - run_begin_) < long_enough;
      if (!active_) return;
      keep_run_as_fresh();
    }
    active_ = fresh_count_ < max_fresh;
    if (!active_) return;
    Entry& entry = entries_[fresh_count_++];
    entry.pc = frame.pc;
    entry.sp = frame.sp;
    entry.fp = frame.fp;
    entry.via = via;
    entry.method = frame.method;
    if (cursor_ < fresh_count_) cursor_ = fresh_count_;
  }

  [[gnu::noinline]] void keep_run_as_fresh() {
    entries_[run_begin_].via = run_via_;
    // New callers may depend on the fp that the run ends with, which its last entries had no need to keep true.
    for (uint32_t i = run_end_; i-- > run_begin_;) {
      entries_[i].fp = run_fp_;
      if (!entries_[i].via.exists() || entries_[i].via.template fp_slot<Arch>() != 0) break;
    }
    for (uint32_t i = run_begin_; i < run_end_; ++i) entries_[fresh_count_++] = entries_[i];
    run_end_ = 0;
  }

  // Moves the fresh entries to just before `join`, working out from the outside in which of them depend on fp.
  [[gnu::noinline]] void join_fresh(uint32_t join) {
    if (join < capacity) {
      entries_[join].via = run_via_;
      set_checks(entries_[join], entries_[join + 1], (entries_[join].flags & needs_fp) != 0);
    }
    for (uint32_t i = fresh_count_; i-- > 0;) {
      const Entry& caller = entries_[join];
      const bool passes_fp_on =
          all(caller.via.template fp_slot<Arch>() == 0, (caller.flags & needs_fp) != 0, caller.via.exists());
      const bool needed = !all(caller.via.shape() != PackedRule::Shape::from_fp, !passes_fp_on);
      Entry& entry = entries_[--join];
      // Member by member, as record() has just stored them: a wider load would have to wait for those stores.
      const volatile Entry& fresh = entries_[i];
      entry = {fresh.pc, fresh.sp, fresh.fp, {fresh.via.bits}, fresh.method};
      set_checks(entry, caller, needed);
    }
  }

  // Without the branches of &&, which frames of every kind would keep mispredicting.
  template <class... Conditions>
  static bool all(Conditions... conditions) {
    return (static_cast<unsigned>(conditions) & ...) != 0;
  }

  static void set_checks(Entry& entry, const Entry& caller, bool needed) {
    const bool checks = all(needed, entry.via.template fp_slot<Arch>() != 0);
    const auto flags = static_cast<uint8_t>(barrier * !entry.via.exists() | needs_fp * needed | checks_fp * checks);
    const bool other_fp_slot = all(checks, entry.sp - fp_slot(entry) != caller.sp - fp_slot(caller));
    const bool same_checks = all(((flags ^ caller.flags) & (barrier | checks_fp)) == 0, !other_fp_slot,
                                 (caller.via.bits & PackedRule::unloadable) == 0);
    entry.flags = flags;
    entry.stretch = static_cast<uint16_t>(caller.stretch * same_checks + 1);
  }

  // Recording costs more than it saves when stacks share little. After a pause one walk only refills the memory, so
  // it is the second that decides.
  void back_off_after_misses() {
    misses_ = fresh_count_ > 2 * replayed_ ? misses_ + 1 : 0;
    if (misses_ < tolerated_misses || misses_ % 2 != 0) return;
    walks_to_skip_ = misses_;
    if (misses_ == longest_back_off) misses_ -= 2;
  }

  uint64_t epoch_;
  uint32_t size_;  // the remembered frames are the last `size_` entries, innermost first
  uint32_t misses_;
  uint32_t walks_to_skip_;
  uint32_t unstable_walks_;

  // During a walk, its frames are the first `fresh_count_` entries and then the run of remembered ones, if any.
  uint32_t fresh_count_;
  uint32_t run_begin_;
  uint32_t run_end_;
  PackedRule run_via_;
  uint64_t run_fp_;  // of its last frame
  uint32_t cursor_;  // the first remembered frame that the walk has not passed
  uint32_t replayed_;
  bool active_;

  Entry entries_[capacity + 1];  // the last is a barrier above every stack
};

}  // namespace unspool
