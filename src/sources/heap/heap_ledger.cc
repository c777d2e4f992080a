#include "sources/heap/heap_ledger.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"

namespace unspool::sources {

void HeapLedger::set_time(uint64_t time_ns) {
  time_ns_ = time_ns;
  time_ms_ = static_cast<uint32_t>((time_ns - start_ns_) / millisecond);
  accounts_.set_time(time_ns);
}

void HeapLedger::end_program(uint32_t number) {
  const auto found = programs_.find(number);
  if (found == programs_.end()) return;
  bool has_heir = false;
  for (auto& [other, heap] : programs_) {
    if (heap.parent() != &found->second) continue;
    if (!std::exchange(has_heir, true)) heap.inherit();
    heap.set_parent(found->second.parent());
  }
  list_live(found->second, unfreed_);
  found->second.release_all();
  unseen_frees_ += found->second.unseen_frees();
  programs_.erase(found);
  last_number_ = 0;
  last_ = nullptr;
}

void HeapLedger::forget_programs() {
  for (auto& [number, heap] : programs_) heap.release_all();
}

// Ticks lengthen with the run, so that their number grows only with its logarithm.
uint64_t HeapLedger::tick_ns() const { return std::max(8 * millisecond, (time_ns_ - start_ns_) / 512); }

void HeapLedger::list_live(const ProgramHeap& heap, StackAccounts::Rows& rows) const {
  heap.list_live(start_ns_, static_cast<uint32_t>(4 * tick_ns() / millisecond), rows);
}

Totals HeapLedger::report_tick() {
  next_tick_ns_ = time_ns_ + tick_ns();
  const LiveBytes highest = accounts_.take_highest();
  Totals totals = {.memory = profile::MemoryLevel{time_ns_, highest.blocks, highest.mappings}};
  accounts_.take_large_allocations(totals.rows);
  return totals;
}

// Returns the rows of the peak.
StackAccounts::Rows HeapLedger::report_all(Totals& totals) {
  accounts_.take_all_allocations(totals.rows);
  totals.rows.insert(totals.rows.end(), unfreed_.begin(), unfreed_.end());
  unfreed_ = {};
  StackAccounts::Rows peak;
  accounts_.list_peak(peak);
  return peak;
}

// A whole report serves only a recorder that is killed, so those are kept to about 1% of the time.
std::optional<Totals> HeapLedger::report() {
  if (time_ns_ < next_tick_ns_) return std::nullopt;
  Totals totals = report_tick();
  if (time_ns_ < next_whole_ns_) return totals;
  StackAccounts::Rows& provisional = totals.provisional.emplace(report_all(totals));
  uint64_t scanned = accounts_.size();
  for (const auto& [number, heap] : programs_) {
    list_live(heap, provisional);
    scanned += heap.block_count();
  }
  const uint64_t cost_ns = 20 * scanned + 2000 * (provisional.size() + totals.rows.size());
  next_whole_ns_ = time_ns_ + std::max(std::clamp((time_ns_ - start_ns_) / 4, second, 10 * second), 100 * cost_ns);
  return totals;
}

Totals HeapLedger::finish() {
  Totals totals = report_tick();
  while (!programs_.empty()) end_program(programs_.begin()->first);
  const StackAccounts::Rows peak = report_all(totals);
  totals.rows.insert(totals.rows.end(), peak.begin(), peak.end());
  totals.provisional.emplace();
  return totals;
}

}  // namespace unspool::sources
