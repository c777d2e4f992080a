#pragma once

// Sampling a thread while it stands still, with up to `stack_size` bytes of its stack.

#include <sys/types.h>

#include <cstdint>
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

// Holds a thread with ptrace for as long as it exists. Should we die instead, the kernel lets the thread go.
class StoppedThread {
 public:
  // Throws Failure if ptrace is refused.
  explicit StoppedThread(pid_t tid);
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;
  ~StoppedThread();

  // Nothing if the thread has ended, or sleeps so deeply that it does not stop.
  std::optional<Sampled> sample(uint64_t stack_size) const;

 private:
  pid_t tid_;
  bool stopped_ = false;
  int pending_signal_ = 0;  // that it stopped for instead, and must still get
};

}  // namespace unspool::sources
