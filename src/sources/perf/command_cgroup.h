#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "sources/perf/perf_ring.h"
#include "support/file.h"

namespace unspool::sources {

// A temporary cgroup below our own, for a command to run in. It has no controllers, so it limits and weighs nothing.
// At the end its processes go back to our cgroup, and it is removed.
class CommandCgroup {
 public:
  // Null if that is not allowed, or could change what the command does. It also removes those of killed recorders.
  static std::unique_ptr<CommandCgroup> create();
  ~CommandCgroup();

  int descriptor() const { return folder_.get(); }

  // It waits for an RCU grace period, which takes some milliseconds.
  bool take(pid_t pid) const;

 private:
  CommandCgroup(std::string path, Descriptor folder) : path_(std::move(path)), folder_(std::move(folder)) {}

  static std::unique_ptr<CommandCgroup> lock(const std::string& path);

  std::string path_;
  Descriptor folder_;  // locked for as long as its recorder lives
};

// Whether a process would notice, or be treated otherwise, if it ran in a new child of this cgroup v2 folder.
bool would_child_cgroup_differ(const std::string& folder);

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

  // Lengthens the CPU's period while the command switches very often there. `switches` counts from the start.
  void pace(int cpu, uint64_t switches);
  bool has_slowed() const { return has_slowed_; }

  // By the timers' counts. On Linux 7.3, the running time of a cgroup's event grows too fast.
  uint64_t running_ns() const;

  // Whether some of the command's processes run outside the cgroup. `read_all_ns` gives the running time of them all.
  bool is_escaped(const std::function<uint64_t()>& read_all_ns);

  // After a time without events on some CPU, which would look the same.
  void forget_readings() { least_lead_ns_ = INT64_MAX; }

  // The command stays in the cgroup until this object ends.
  void stop();

 private:
  struct Pace {
    uint64_t time_ns = 0;  // of the last look
    uint64_t switches = 0;
    bool is_slow = false;
  };

  std::unique_ptr<CommandCgroup> cgroup_;
  std::future<bool> is_moved_;
  std::map<int, Descriptor> events_;
  std::map<int, Pace> paces_;
  uint64_t period_ns_ = 0;
  bool has_slowed_ = false;
  uint64_t closed_ns_ = 0;     // the running time of events that have been replaced
  int64_t least_lead_ns_ = 0;  // of all the processes' time over the cgroup's
};

}  // namespace unspool::sources
