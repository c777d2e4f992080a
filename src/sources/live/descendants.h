#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "sources/event.h"

namespace unspool::sources {

// The processes that events have told of. /proc cannot list them once their parent has ended.
class Descendants {
 public:
  // True if any process is new.
  bool add(std::span<const Event> events);

  // Those that still run.
  std::vector<pid_t> survivors();

 private:
  std::map<pid_t, uint64_t> seen_unix_ns_;  // which tells a process from a later one with its id
  size_t prune_at_ = 4096;
};

// Whether a process is a fork of a program of that name, and carries on its work as a daemon does. A shell's
// background job is none.
bool is_daemon_of(pid_t pid, const std::string& name);

}  // namespace unspool::sources
