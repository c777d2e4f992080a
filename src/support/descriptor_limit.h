#pragma once

#include <sys/resource.h>

namespace unspool {

// Attaching takes descriptors for each thread and CPU, and each large binary keeps one: a machine may have thousands.
inline void raise_descriptor_limit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace unspool
