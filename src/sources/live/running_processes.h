#pragma once

// What /proc and the cgroup files say about the processes of a scope.

#include <sys/types.h>

#include <vector>

#include "sources/engine.h"
#include "sources/event.h"

namespace unspool::sources {

// The processes that are in a scope now.
std::vector<pid_t> list_processes(const Scope& scope);

// The CPU time that the scheduler has charged to a process with its descendants, or to a cgroup. Descendants that leave
// the tree take their time with them. 0 for other scopes, for one that has gone, and for a cgroup of version 1.
uint64_t read_cpu_time_ns(const Scope& scope);

// The events that a running process would have given: its executable mappings and the names of its threads, at time 0.
void describe_process(pid_t pid, std::vector<Event>& events);

// For a thread that is blocked now, the sample and the switch with which it would have left its CPU. They have its pc
// and sp but no other register, and no kernel frames.
void describe_blocked_thread(pid_t pid, pid_t tid, std::vector<Event>& events);

}  // namespace unspool::sources
