#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>

#include "sources/perf/command_cgroup.h"
#include "sources/perf/perf_ring.h"

namespace unspool::sources {

// One timer on each CPU for all of a command's processes, through a cgroup. A thread's own timer starts from zero, and
// so never fires in a process that is shorter than a period.
class CgroupTicks {
 public:
  // Starts moving the command, which is held before its exec.
  CgroupTicks(std::unique_ptr<CommandCgroup> cgroup, pid_t command);

  // False if it could not be moved.
  bool await_move() { return is_moved_.get(); }

  // Replaces the CPU's event, if it had one. `connect` gets it before it is enabled.
  bool open(perf_event_attr ticks, int cpu, const std::function<bool(const Descriptor&)>& connect);

  uint64_t running_ns() const;

  // Whether some of the command's processes run outside the cgroup. `read_all_ns` gives the running time of them all.
  bool is_escaped(const std::function<uint64_t()>& read_all_ns);

  // After a time without events on some CPU, which would look the same.
  void forget_readings() { least_lead_ns_ = INT64_MAX; }

  // The command stays in the cgroup until this object ends.
  void stop();

 private:
  std::unique_ptr<CommandCgroup> cgroup_;
  std::future<bool> is_moved_;
  std::map<int, Descriptor> events_;
  uint64_t closed_ns_ = 0;     // the running time of events that have been replaced
  int64_t least_lead_ns_ = 0;  // of all the processes' time over the cgroup's
};

}  // namespace unspool::sources
