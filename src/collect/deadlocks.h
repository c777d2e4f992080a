#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "profile/thread_stacks.h"
#include "sources/mutex_wait.h"

namespace unspool::collect {

struct ThreadLocking {
  uint32_t own_id = 0;  // as the mutexes that it holds have it; 0 if that is not known
  std::optional<sources::MutexWait> wait;
};

// Adds to named stacks the mutex that each thread waits for, and the cycles of those. `threads` are by sample, and
// their waits must have held at one instant.
void find_deadlocks(std::span<const ThreadLocking> threads, profile::ThreadStacks& stacks);

}  // namespace unspool::collect
