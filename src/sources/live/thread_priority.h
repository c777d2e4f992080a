#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace unspool::sources {

// gettid() needs glibc 2.30.
inline pid_t own_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// Lets one of our threads run ahead of busy targets, until the end of this object. Threads and processes
// that it starts meanwhile do not inherit that.
class ThreadPriority {
 public:
  explicit ThreadPriority(pid_t tid);
  ThreadPriority(const ThreadPriority&) = delete;
  ThreadPriority& operator=(const ThreadPriority&) = delete;
  ~ThreadPriority();

  // Asks for nice -20, and gives false if that is not allowed. Either way the thread gets a short time slice, with
  // which Linux 6.12 and later run it sooner after a wake-up.
  bool raise();

 private:
  // The kernel's struct sched_attr, whose header clashes with libc's.
  struct Attributes {
    uint32_t size = sizeof(Attributes);
    uint32_t policy = 0;
    uint64_t flags = 0;
    int32_t nice = 0;
    uint32_t priority = 0;  // for real-time policies
    uint64_t slice_ns = 0;
    std::array<uint64_t, 2> deadline_and_period = {};
  };

  bool set(int nice, uint64_t slice_ns, uint64_t flags) const;

  const pid_t tid_;
  Attributes original_;
  bool is_changed_ = false;
};

}  // namespace unspool::sources
