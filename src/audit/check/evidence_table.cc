#include "audit/check/evidence_table.h"

#include <algorithm>
#include <utility>

namespace unspool::check {

void EvidenceTable::add(size_t function, Evidence evidence) {
  const std::lock_guard lock(mutex_);
  if (evidence.reach.empty()) fully_reached_[function] = true;
  if (evidence.is_clean()) return;
  Evidence& all = evidence_[function];
  all.reach.resize(std::max(all.reach.size(), evidence.reach.size()));
  std::ranges::transform(evidence.reach, all.reach, all.reach.begin(),
                         [](Reach left, Reach right) { return std::max(left, right); });
  if (evidence.as_function) all.as_function = std::move(evidence.as_function);
  std::ranges::move(evidence.wrong, std::back_inserter(all.wrong));
  std::ranges::move(evidence.suspect, std::back_inserter(all.suspect));
  std::ranges::move(evidence.doubts, std::back_inserter(all.doubts));
}

void EvidenceTable::add_calls(const std::vector<uint64_t>& targets) {
  const std::lock_guard lock(mutex_);
  call_targets_.insert(call_targets_.end(), targets.begin(), targets.end());
}

bool EvidenceTable::is_called(uint64_t address) {
  if (!std::exchange(calls_sorted_, true)) std::ranges::sort(call_targets_);
  return std::ranges::binary_search(call_targets_, address);
}

Evidence* EvidenceTable::evidence(size_t function) {
  const auto found = evidence_.find(function);
  return found != evidence_.end() ? &found->second : nullptr;
}

}  // namespace unspool::check
