#pragma once

// Attaching a BPF program to offsets in a file, for one process.

#include <sys/types.h>

#include <cstdint>
#include <future>
#include <list>
#include <string>
#include <vector>

#include "support/file.h"

namespace unspool::sources::probes {

// BPF_TRACE_UPROBE_MULTI, which older headers lack. A program must be loaded for it.
constexpr uint32_t multiple_uprobes = 48;

struct UprobeSet {
  std::string path;
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> cookies;
};

class UprobeLinker {
 public:
  // The same program, loaded for each kind of link.
  UprobeLinker(int for_single_uprobes, int for_multiple_uprobes);

  // Whether one link holds many probes, and follows all of a process's threads, as from Linux 6.10 on.
  bool has_multiple_uprobes() const { return has_multiple_uprobes_; }

  // Either way the program runs for all of the process's threads. Empty on failure, with errno set.
  std::vector<Descriptor> link_to_process(pid_t pid, const UprobeSet& probes);
  std::vector<Descriptor> link_to_thread(pid_t tid, const UprobeSet& probes);

  // In the background: the kernel takes some 50 ms to remove a link, but can wait for many at once.
  void close(std::vector<Descriptor> links);

 private:
  int for_single_uprobes_;
  int for_multiple_uprobes_;
  bool has_multiple_uprobes_;
  std::list<std::future<void>> closing_;
};

}  // namespace unspool::sources::probes
