#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "sources/heap/program_heap.h"
#include "sources/heap/stack_accounts.h"

namespace unspool::sources {

// Adds up the calls of all programs, and decides when the sums are reported. It keeps nothing for a call but the block,
// while that is live.
class HeapLedger {
 public:
  // `interval` is the HeapRing's.
  HeapLedger(uint64_t interval, uint64_t start_ns) : interval_(interval), start_ns_(start_ns) { set_time(start_ns); }

  ProgramHeap& program(uint32_t number) { return programs_.try_emplace(number, accounts_, interval_).first->second; }

  // Of the calls that follow.
  void set_time(uint64_t time_ns);

  // `soon` is a guess at a later record.
  void take(const preload::HeapRecord& record, const preload::HeapRecord& soon) {
    if (record.program != last_number_) {
      const auto found = programs_.find(record.program);
      last_ = found != programs_.end() ? &found->second : nullptr;
      last_number_ = record.program;
    }
    if (last_ == nullptr || !is_possible(record)) return;
    if (record.call == preload::HeapCall::fork) program(static_cast<uint32_t>(record.size)).set_parent(last_);
    last_->prefetch(soon);
    last_->take(record, time_ms_);
  }

  // What it holds passes to its eldest child that is still a fork of it, as a daemon is, or else is unfreed.
  void end_program(uint32_t number);

  // For when later frees are unknown, and so is what stays unfreed.
  void forget_programs();

  // What has come due. Until the end, the peak and what is live are provisional.
  std::optional<Totals> report();
  Totals finish();

  uint64_t peak_bytes() const { return accounts_.peak_bytes(); }
  uint64_t unseen_frees() const { return unseen_frees_; }  // of the programs that have ended

 private:
  // A wild store in the target can reach a record. Children have higher numbers, so no program is its own ancestor.
  static bool is_possible(const preload::HeapRecord& record) {
    constexpr uint64_t largest_address_space = uint64_t{1} << 56;
    if (record.call == preload::HeapCall::fork) return record.size > record.program && record.size <= UINT32_MAX;
    return record.size <= largest_address_space && record.size <= UINT64_MAX - record.address;
  }

  uint64_t tick_ns() const;
  Totals report_tick();
  StackAccounts::Rows report_all(Totals& totals);
  void list_live(const ProgramHeap& heap, StackAccounts::Rows& rows) const;

  const uint64_t interval_;
  const uint64_t start_ns_;
  StackAccounts accounts_;
  std::map<uint32_t, ProgramHeap> programs_;
  uint32_t last_number_ = 0;
  ProgramHeap* last_ = nullptr;
  StackAccounts::Rows unfreed_;  // by ended programs; they wait until the provisional rows that have them are replaced
  uint64_t time_ns_ = 0;
  uint32_t time_ms_ = 0;
  uint64_t next_tick_ns_ = 0;
  uint64_t next_whole_ns_ = start_ns_ + 500'000'000;
  uint64_t unseen_frees_ = 0;
};

}  // namespace unspool::sources
