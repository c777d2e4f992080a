#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "target/recent_memory.h"
#include "target/runtimes/runtime.h"

namespace unspool::target {

// Nothing unless it is the code of a runtime that needs words copied at each tick.
std::optional<TickLayout> tick_layout_of(const Mapping& mapping);

bool has_unread_frames(const Stack& stack);

// The managed runtimes of one process.
class ProcessRuntimes {
 public:
  // For a process that no longer runs, `dumped` is its memory, and outlives this.
  explicit ProcessRuntimes(Memory* dumped = nullptr) : dumped_(dumped) {}

  // Call it before each walk. A running process's memory is read through `thread`.
  void set_sample(const AddressSpace& space, pid_t thread, uint64_t time_ns);

  bool empty() const { return runtimes_.empty(); }

  // Null unless one of them unwinds the code there.
  Runtime* owner_of(uint64_t address) const {
    for (const Entry& entry : runtimes_) {
      if (entry.runtime->owns(address)) return entry.runtime.get();
    }
    return nullptr;
  }

  RuntimeSample sample(const AddressSpace& space, const Snapshot& snapshot, Memory& stack, bool is_standstill) {
    return {space, snapshot, stack, dumped_ != nullptr ? *dumped_ : heap_, time_ns_, is_standstill};
  }

  void prepare(const RuntimeSample& sample);
  void finish(const RuntimeSample& sample, Stack& stack);

 private:
  struct Entry {
    std::shared_ptr<Module> module;
    uint64_t bias = 0;
    std::unique_ptr<Runtime> runtime;
  };

  std::vector<Entry> runtimes_;
  uint64_t space_version_ = 0;
  uint64_t time_ns_ = 0;
  RecentMemory heap_;
  Memory* dumped_;
};

}  // namespace unspool::target
