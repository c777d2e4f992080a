#pragma once

// Where the time of slow calls went, from what was sampled within them.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "profile/query/calls.h"

namespace unspool::profile {

// Its four times add up to the duration.
struct CallBreakdown {
  // What the traced function called, from the outermost. Direct recursion is one name, and so is the kernel's part.
  struct Path {
    std::vector<std::string> names;
    uint64_t time_ns = 0;
  };

  struct Part {
    uint64_t time_ns = 0;
    uint64_t sampled_ns = 0;  // of that: the sum of the paths
    uint64_t samples = 0;
    std::vector<Path> paths;  // by falling time
  };

  uint64_t calls = 0;
  uint64_t duration_ns = 0;
  Part on_cpu;
  Part waiting;
  uint64_t preempted_ns = 0;
  uint64_t unknown_ns = 0;  // without samples, in calls whose time off the CPU is not known, as in Go
};

class CallBreakdowns {
 public:
  CallBreakdowns(const Profile& profile, FrameNames& names);

  // Of calls that have returned, and of which none encloses another.
  CallBreakdown of(std::span<const Call> calls);

 private:
  using ByTask = std::map<TaskId, std::vector<const Sample*>>;  // in order of time
  struct Sum;

  ByTask index(std::span<const Sample> samples) const;
  uint64_t add_samples(const ByTask& samples, const Call& call, Sum& sum) const;
  CallBreakdown::Part make_part(const Sum& sum, uint64_t time_ns);
  std::vector<std::string> names_below(StackId entry, StackId stack, Ending ending);

  const Profile& profile_;
  FrameNames& names_;
  ByTask ticks_;
  ByTask waits_;
};

}  // namespace unspool::profile
