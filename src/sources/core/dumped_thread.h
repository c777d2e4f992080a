#pragma once

// What the registers in a core say of a thread.

#include <cstdint>
#include <optional>

#include "sources/core/core_file.h"
#include "sources/mutex_wait.h"
#include "target/memory.h"
#include "target/snapshot.h"

namespace unspool::sources::core {

// It has no stack yet.
target::Snapshot snapshot_of(const CoreFile& core, const DumpedThread& thread);

struct DumpedCall {
  const char* name = nullptr;  // null if it is not known
  int64_t number = 0;
  bool is_waiting = false;  // otherwise the call had ended
  std::optional<FutexCall> futex;
};

// Nothing unless the thread was in a system call.
std::optional<DumpedCall> system_call_of(const CoreFile& core, const DumpedThread& thread, target::Memory& memory);

// The thread's id in its own pid namespace, which a debugger outside that does not record. 0 if it is not known.
uint32_t own_id_of(const CoreFile& core, const DumpedThread& thread, target::Memory& memory);

}  // namespace unspool::sources::core
