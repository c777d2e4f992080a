#pragma once

// A thread's last walk. Successive stacks mostly share their outer frames. Once a new walk reaches a remembered frame
// with the same pc, sp and (where a later rule uses it) fp, the rest follows if the stack still holds the same words in
// the slots that the walk would read. Checking that takes loads that do not wait for each other, and no rule lookups,
// and is exact: every word that the result depends on is compared.

#include <cstdint>

#include "base/region.h"
#include "unwind/packed_rule.h"
#include "unwind/position.h"

namespace unspool {

// All zeros is the empty state. It is for one walk at a time.
template <class Arch>
class RememberedStack {
 public:
  // False while remembering has not been paying. Otherwise the walk must end with finish(). Remembered frames are
  // used only within one `epoch` of the code.
  bool begin(uint64_t epoch) {
    if (walks_to_skip_ > 0) {
      --walks_to_skip_;
      return false;
    }
    if (epoch != epoch_) size_ = 0;
    epoch_ = epoch;
    entries_[capacity] = {0, UINT64_MAX, 0, {}, barrier};
    cursor_ = capacity - size_;
    fresh_count_ = run_begin_ = run_end_ = replayed_ = 0;
    active_ = true;
    return true;
  }

  bool is_active() const { return active_; }

  // Takes each frame with a return address, in order, unless replay() gave it. `via` is the rule that led to it, or
  // none if that step must be taken afresh in every walk. True if replay() can go on from here.
  bool visit(const Position& frame, PackedRule via, const Region& stack, uint64_t epoch) {
    if (!via.exists() && frame.sp <= last_sp()) [[unlikely]]
      start_over();
    while (entries_[cursor_].sp < frame.sp) ++cursor_;
    const Entry& old = entries_[cursor_];
    const bool matches =
        old.sp == frame.sp && old.pc == frame.pc && ((old.flags & needs_fp) == 0 || old.fp == frame.fp);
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
  template <class Sink>
  [[gnu::always_inline]] void replay(Position& frame, const Region& stack, Sink& sink) {
    const Entry* const first = &entries_[cursor_];
    const Entry* entry = first;
    const uint64_t to_host = reinterpret_cast<uint64_t>(stack.data) - stack.address;
    Method method = frame.method;
    while (still_holds(entry[1], to_host) && sink.add({entry->pc, entry->sp, 0, method, false})) {
      method = (++entry)->via.method();
    }
    // A saved fp that no remembered rule uses was not compared, so it is read now.
    const Entry* saver = entry;
    while (saver != first && saver->via.template fp_slot<Arch>() == 0) --saver;
    frame = {entry->pc, entry->sp, saver != first ? word_at(fp_slot(*saver) + to_host) : frame.fp, method, false};
    run_fp_ = frame.fp;
    replayed_ += static_cast<uint32_t>(entry - first);
    cursor_ = run_end_ = static_cast<uint32_t>(entry + 1 - entries_);
  }

  void finish() {
    const uint32_t join = has_run() ? run_begin_ : capacity;
    size_ = capacity - join + fresh_count_;
    if (fresh_count_ > 0) join_fresh(join);
    back_off_after_misses();
  }

 private:
  static constexpr uint32_t capacity = 508;     // with the rest, just under 16 KB
  static constexpr uint32_t most_fresh = 448;   // leaves room for a full stack to grow deeper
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
    uint8_t flags;
    uint16_t fp_distance;  // of the slot that `via` reads fp from, below sp
  };

  static uint64_t return_slot(const Entry& entry) { return entry.sp - 8 * entry.via.template return_slot<Arch>(); }
  static uint64_t fp_slot(const Entry& entry) { return return_slot(entry) - 8 * entry.via.template fp_slot<Arch>(); }

  // An entry's slots lie between its callee's sp and its own, so visit()'s one bounds check covers them all.
  static bool still_holds(const Entry& entry, uint64_t to_host) {
    if ((entry.flags & (barrier | checks_fp)) != 0) {
      if ((entry.flags & barrier) != 0 || word_at(entry.sp + to_host - entry.fp_distance) != entry.fp) return false;
    }
    return Arch::strip_return_address(word_at(return_slot(entry) + to_host)) == entry.pc;
  }

  bool has_run() const { return run_end_ != 0; }

  uint64_t last_sp() const {
    if (has_run()) return entries_[run_end_ - 1].sp;
    return fresh_count_ > 0 ? entries_[fresh_count_ - 1].sp : 0;
  }

  // The walk has moved to a lower stack. Entries must rise, so what it has seen so far is dropped.
  void start_over() {
    if (has_run()) size_ = capacity - run_begin_;
    cursor_ = capacity - size_ > fresh_count_ ? capacity - size_ : fresh_count_;
    size_ = capacity - cursor_;
    fresh_count_ = run_end_ = 0;
  }

  void record(const Position& frame, PackedRule via) {
    if (has_run()) [[unlikely]] {
      active_ = cursor_ < capacity || fresh_count_ + (run_end_ - run_begin_) < long_enough;
      if (!active_) return;
      keep_run_as_fresh();
    }
    active_ = fresh_count_ < most_fresh;
    if (!active_) return;
    Entry& entry = entries_[fresh_count_++];
    entry.pc = frame.pc;
    entry.sp = frame.sp;
    entry.fp = frame.fp;
    entry.via = via;
    if (cursor_ < fresh_count_) cursor_ = fresh_count_;
  }

  void keep_run_as_fresh() {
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
  void join_fresh(uint32_t join) {
    if (join < capacity) {
      entries_[join].via = run_via_;
      set_flags(entries_[join], (entries_[join].flags & needs_fp) != 0);
    }
    for (uint32_t i = fresh_count_; i-- > 0;) {
      const Entry& caller = entries_[join];
      const bool passes_fp_on = caller.via.template fp_slot<Arch>() == 0 && (caller.flags & needs_fp) != 0;
      const bool needed = caller.via.exists() && (caller.via.shape() == PackedRule::Shape::from_fp || passes_fp_on);
      Entry& entry = entries_[--join];
      entry = entries_[i];
      set_flags(entry, needed);
    }
  }

  static void set_flags(Entry& entry, bool needed) {
    const bool loads_fp = entry.via.template fp_slot<Arch>() != 0;
    entry.flags = (entry.via.exists() ? 0 : barrier) | (needed ? needs_fp : 0) | (needed && loads_fp ? checks_fp : 0);
    entry.fp_distance = static_cast<uint16_t>(entry.sp - fp_slot(entry));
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
