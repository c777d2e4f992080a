#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/event.h"

namespace unspool::sources {

// Makes up from /proc for what events miss: a process may move into a cgroup or out of it, a CPU may run without
// events for a moment, and records may be lost.
class ProcessTracker {
 public:
  // A sampled process that runs another program than is known, with no exec among `events`, has changed elsewhere.
  void look_for_missed_execs(std::span<const Event> events);

  // Takes events in order of time. Returns those that must come before this one: the description of a process that is
  // unknown or out of date, and the exits of threads that have ended unseen.
  std::vector<Event> find_missing(const Event& event);

 private:
  struct Process {
    std::string program;                         // its file name; empty if not known
    std::unordered_map<uint32_t, bool> threads;  // true if the last sweep found it dead
    bool is_stale = false;
  };

  Process& add_thread(const Event& event);
  void follow(const Event& event);
  void describe_if_needed(uint32_t pid, std::vector<Event>& missing);
  void sweep(uint64_t time_ns, std::vector<Event>& missing);

  std::unordered_map<uint32_t, Process> processes_;
  uint64_t next_sweep_ns_ = 0;
};

}  // namespace unspool::sources
