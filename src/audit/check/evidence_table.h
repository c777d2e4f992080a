#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "audit/check/findings.h"

namespace unspool::check {

enum class Reach : uint8_t {
  none,
  inside,    // a later byte of a walked instruction
  disputed,  // an instruction at which no path has agreed with the row
  agreed,
};

// What one walk saw of one table entry. An entry may be walked several times: a cold part from its parent and, if it
// looks like a function, from its own start too.
struct Evidence {
  struct Doubt {
    uint64_t address;
    const char* reason;
  };

  std::vector<Reach> reach;  // for each byte; empty once a walk has reached all of the code
  std::vector<WrongRow> wrong;
  // At the end of an edge that may never be taken, such as the return from a call. If another path explains the
  // instruction, the edge was false; if none does, the row is.
  std::vector<WrongRow> suspect;
  std::vector<Doubt> doubts;
  // Its first row is not a function's. That is wrong if anything calls it, and normal if it is a part of another.
  std::optional<WrongRow> as_function;

  bool is_clean() const { return reach.empty() && wrong.empty() && suspect.empty() && doubts.empty(); }
};

// Collects evidence from all threads. Most entries are clean, and cost one bit.
class EvidenceTable {
 public:
  explicit EvidenceTable(size_t function_count) : fully_reached_(function_count) {}

  void add(size_t function, Evidence evidence) {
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

  void add_calls(const std::vector<uint64_t>& targets) {
    const std::lock_guard lock(mutex_);
    call_targets_.insert(call_targets_.end(), targets.begin(), targets.end());
  }

  // These are for when all walks are done.
  bool is_fully_reached(size_t function) const { return fully_reached_[function]; }
  Evidence take(size_t function) {
    auto found = evidence_.extract(function);
    return found ? std::move(found.mapped()) : Evidence();
  }

  bool is_called(uint64_t address) {
    if (!std::exchange(calls_sorted_, true)) std::ranges::sort(call_targets_);
    return std::ranges::binary_search(call_targets_, address);
  }

 private:
  std::mutex mutex_;
  std::vector<bool> fully_reached_;
  std::vector<uint64_t> call_targets_;
  bool calls_sorted_ = false;
  std::map<size_t, Evidence> evidence_;
};

}  // namespace unspool::check
