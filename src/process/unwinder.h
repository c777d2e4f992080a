#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "process/address_space.h"
#include "process/snapshot.h"
#include "unwind/outcome.h"
#include "unwind/rule_cache.h"

namespace unspool::process {

constexpr size_t max_frames = 16384;

struct FoundFrame {
  uint64_t address = 0;              // of the running instruction, or inside the call
  const Mapping* mapping = nullptr;  // null if no known mapping holds it
  Method method = Method::context;
};

// Unwinds snapshots of other processes, with one rule cache for them all.
class Unwinder {
 public:
  // Replaces `frames`, innermost first.
  Ending unwind(const AddressSpace& space, const Snapshot& snapshot, std::vector<FoundFrame>& frames);

 private:
  std::unique_ptr<RuleCache> cache_ = std::make_unique<RuleCache>();
};

}  // namespace unspool::process
