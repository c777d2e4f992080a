#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "capture/event.h"
#include "profile/profile.h"

namespace unspool::capture {

// What to sample: a process, its threads, and whatever they start.
struct Scope {
  pid_t pid = 0;
  bool from_exec = false;  // it is our own child, held just before its exec
};

// A source of events. Its constructor starts the capture, or throws Failure with the cause and the cure.
class Engine {
 public:
  virtual ~Engine() = default;

  // Descriptors that become readable when a drain is due.
  virtual std::vector<int> descriptors() const = 0;

  // Appends what has arrived, in any order, with CLOCK_MONOTONIC times. It must never wait.
  virtual void drain(std::vector<Event>& events) = 0;

  // Ends the capture. One more drain gives the rest.
  virtual void stop() = 0;

  // Fills in the engine, the event and what the profile lacks.
  virtual void describe(profile::Run& run) const = 0;
};

}  // namespace unspool::capture
