#pragma once

// Sampling a thread while it stands still, with up to `stack_size` bytes of its stack.

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "sources/event.h"

namespace unspool::sources {

// A thread that is blocked in the kernel, without disturbing it. Of its registers only pc and sp are to be had. Nothing
// if it is running, or wakes meanwhile.
std::optional<Sampled> sample_blocked_thread(pid_t pid, pid_t tid, uint64_t stack_size);

// The same in steps, for a caller that must know of the waits that end meanwhile. The first gives nothing for a thread
// that runs, has ended or is the kernel's own. The copy is of that wait only if the thread is still blocked after it.
std::optional<uint64_t> read_switch_count_if_blocked(pid_t pid, pid_t tid);
std::optional<Sampled> copy_blocked_thread(pid_t pid, pid_t tid, uint64_t stack_size);
bool is_still_blocked(pid_t pid, pid_t tid, uint64_t switches);

// Whether a thread is blocked in a call that the kernel goes on with after a stop, with its time-out as it was.
bool waits_in_restartable_call(pid_t pid, pid_t tid);

// For a thread that we have interrupted with ptrace, and its status from waitpid(). Mends a system call that the stop
// has made fail, and gives the signal that the thread must still get, or 0.
int settle_stop(pid_t tid, int status);

// Stops a thread with ptrace and calls `use`, on a new thread, while it stands still. There is no call if it has ended,
// or does not stop within a second. Throws Failure if ptrace is refused. Should we die, the kernel lets the thread go.
void sample_stopped_thread(pid_t tid, uint64_t stack_size, const std::function<void(Sampled&)>& use);

}  // namespace unspool::sources
