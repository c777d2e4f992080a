#pragma once

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/file.h"

namespace unspool::target {

// Tells when a process that is not our child has ended.
class ProcessHandle {
 public:
  explicit ProcessHandle(pid_t pid) : pid_(pid), descriptor_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

  // It is readable from the end on. Negative where the kernel has no pidfds, or the process had gone already.
  int descriptor() const { return descriptor_.get(); }

  bool has_ended() const {
    pollfd watched = {descriptor_.get(), POLLIN, 0};
    return descriptor_ ? poll(&watched, 1, 0) > 0 : kill(pid_, 0) != 0 && errno == ESRCH;
  }

 private:
  pid_t pid_;
  Descriptor descriptor_;
};

}  // namespace unspool::target
