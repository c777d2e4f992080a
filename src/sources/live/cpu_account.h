#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "sources/engine.h"

namespace unspool::sources {

// The CPU time of a cgroup since it was made. 0 if that cannot be read, as in a hierarchy of version 1.
uint64_t time_of_cgroup_ns(const std::string& folder);

// The CPU time that the scheduler charges to a running process with its descendants, or to a cgroup. Descendants that
// leave the tree take their time with them, so for a process it is a lower bound.
class CpuAccount {
 public:
  explicit CpuAccount(Scope scope) : scope_(std::move(scope)), start_ns_(read()) {}

  // Since this was made. 0 for other scopes, and for one that has gone.
  uint64_t used_ns() const;

 private:
  uint64_t read() const;

  const Scope scope_;
  const uint64_t start_ns_;
};

}  // namespace unspool::sources
