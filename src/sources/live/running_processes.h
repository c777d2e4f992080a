#pragma once

// The events that would have told us of a process, had we been there when it started.

#include <sys/types.h>

#include <vector>

#include "sources/engine.h"
#include "sources/event.h"

namespace unspool::sources {

// The processes that are in a scope now.
std::vector<pid_t> list_processes(const Scope& scope);

// Its executable mappings and the names of its threads, at time 0.
void describe_process(pid_t pid, std::vector<Event>& events);

// For a thread that is blocked now, the sample and the switch with which it would have left its CPU. They have its pc
// and sp but no other register, and no kernel frames.
void describe_blocked_thread(pid_t pid, pid_t tid, std::vector<Event>& events);

}  // namespace unspool::sources
