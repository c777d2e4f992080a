#pragma once

// Attaching a BPF program to places in a file, for one process.

#include <sys/types.h>

#include <cstdint>
#include <future>
#include <list>
#include <string>
#include <vector>

#include "support/file.h"

namespace unspool::trace {

// BPF_TRACE_UPROBE_MULTI, which older headers lack. A program must be loaded for it.
constexpr uint32_t multiple_uprobes = 48;

struct UprobeSet {
  std::string path;
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> cookies;
};

// Whether one link can hold many probes, and follows all of a process's threads, as from Linux 6.10 on.
bool has_multiple_uprobes(int program);

// Empty on failure, with errno set.
std::vector<Descriptor> attach_uprobes(int program, pid_t pid, const UprobeSet& probes, bool as_one_link);

// The kernel takes some 50 ms to remove a link, but can wait for many at once.
class LinkCloser {
 public:
  void close(std::vector<Descriptor> links);

 private:
  std::list<std::future<void>> closing_;
};

}  // namespace unspool::trace
