#pragma once

// What /proc says that the threads of a running process are doing.

#include <sys/types.h>

#include <cstdint>
#include <map>

#include "sources/mutex_wait.h"

namespace unspool::sources {

// Of a thread that was just seen blocked: "sleeping", "uninterruptible", "stopped" or "traced".
const char* read_blocked_state(pid_t tid);

// The CPU that it runs on, waits for or ran on last; 0 if it has ended.
int read_last_cpu(pid_t pid, pid_t tid);

// In its own pid namespace; 0 if it has ended.
uint32_t read_own_id(pid_t tid);

// Takes the futex that each thread was seen to wait on. The waits that it gives all held at one instant: none of their
// threads ran from before the first mutex was read until after the last.
std::map<pid_t, MutexWait> read_mutex_waits(pid_t pid, const std::map<pid_t, uint64_t>& futexes);

}  // namespace unspool::sources
