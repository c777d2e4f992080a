#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sources/event.h"

namespace unspool::sources {

// Reads command lines from /proc, since the kernel's events have none. Each is read at an exec or on attaching, as the
// process may soon be gone, and again at its first sample, by when a server's worker has given itself a title.
class CommandLines {
 public:
  // Appends a CommandLine for those events, with their time.
  void add_to(std::vector<Event>& events);

 private:
  enum class State : uint8_t { unread, forked, read };

  std::unordered_map<uint32_t, State> processes_;
};

}  // namespace unspool::sources
