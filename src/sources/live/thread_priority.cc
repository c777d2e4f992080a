#include "sources/live/thread_priority.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace unspool::sources {

ThreadPriority::ThreadPriority(pid_t tid) : tid_(tid) {
  syscall(SYS_sched_getattr, tid, &original_, sizeof original_, 0);
}

bool ThreadPriority::raise() {
  constexpr uint64_t shortest_slice_ns = 100'000;
  if (original_.policy == SCHED_FIFO || original_.policy == SCHED_RR) return true;
  is_changed_ = true;
  if (set(PRIO_MIN, shortest_slice_ns, SCHED_FLAG_RESET_ON_FORK)) return true;
  set(original_.nice, shortest_slice_ns, SCHED_FLAG_RESET_ON_FORK);
  return false;
}

// It takes privilege to clear the flag.
ThreadPriority::~ThreadPriority() {
  if (is_changed_ && !set(original_.nice, 0, original_.flags)) set(original_.nice, 0, SCHED_FLAG_RESET_ON_FORK);
}

bool ThreadPriority::set(int nice, uint64_t slice_ns, uint64_t flags) const {
  Attributes attributes = {.policy = original_.policy, .flags = flags, .nice = nice, .slice_ns = slice_ns};
  return syscall(SYS_sched_setattr, tid_, &attributes, 0) == 0;
}

}  // namespace unspool::sources
