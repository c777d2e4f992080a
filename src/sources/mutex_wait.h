#pragma once

#include <cstdint>
#include <optional>

#include "target/memory.h"

namespace unspool::sources {

// The first arguments of futex().
struct FutexCall {
  uint64_t address = 0;
  uint64_t operation = 0;
  uint64_t value = 0;
  uint64_t timeout = 0;

  bool operator==(const FutexCall&) const = default;
};

struct MutexWait {
  uint64_t mutex = 0;
  uint32_t owner = 0;       // in the process's own pid namespace
  bool is_certain = false;  // otherwise another kind of lock could look the same, and the stack must confirm it
};

// Nothing unless the call waits without a time limit, on what looks like a locked glibc mutex that is private to the
// process. The owner of a shared one may be in another pid namespace, under an id that a thread here has too.
std::optional<MutexWait> find_mutex_wait(const FutexCall& call, target::Memory& memory);

}  // namespace unspool::sources
