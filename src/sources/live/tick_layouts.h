#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>

#include "sources/event.h"

namespace unspool::sources {

// See Engine::copy_at_ticks().
using CopyAtTicks = std::function<void(pid_t, const TickLayout&)>;

// Tells an engine of each runtime that a process maps. It does so again while samples come without their copies: a
// program that is still being loaded cannot be told from others, and the engine forgets those that have long been idle.
class TickLayouts {
 public:
  explicit TickLayouts(CopyAtTicks copy_at_ticks) : copy_at_ticks_(std::move(copy_at_ticks)) {}

  // Takes events as they come, in any order, with their files opened.
  void follow(const Event& event);

  uint64_t runtime_of(uint32_t pid) const {
    const auto known = processes_.find(pid);
    return known != processes_.end() ? known->second.layout.runtime : uint64_t{tick_of_none};
  }

 private:
  struct Process {
    TickLayout layout = {};
    uint64_t mapped_ns = 0;
    uint64_t told_ns = 0;
  };

  void tell(uint32_t pid, Process& process) const;

  CopyAtTicks copy_at_ticks_;
  std::unordered_map<uint32_t, Process> processes_;
};

}  // namespace unspool::sources
