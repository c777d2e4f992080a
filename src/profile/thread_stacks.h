#pragma once

// The threads of one process, running or dumped.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

struct ThreadState {
  struct Mutex {
    uint64_t address = 0;
    uint32_t owner = 0;  // one of the listed threads
  };

  std::string state = "running";
  std::string system_call;     // empty if it is in none, or that is not known
  std::optional<Mutex> mutex;  // that it waits for, without a time limit
};

struct FatalSignal {
  int number = 0;
  std::optional<int> code;
  std::optional<uint64_t> address;  // of a fault
};

struct ThreadStacks {
  Profile profile;                  // with one sample a thread
  std::vector<ThreadState> states;  // by sample
  // Cycles of samples, in which each waits for a mutex of the next.
  std::vector<std::vector<size_t>> deadlocks;
  uint32_t pid = 0;

  // Only for a core, whose threads all have the name of the process.
  bool is_core = false;
  std::string command;
  std::optional<FatalSignal> signal;  // that the first thread got
  std::vector<std::string> warnings;

  const Thread& thread(size_t sample) const { return profile.threads[profile.samples[sample].thread]; }
};

}  // namespace unspool::profile
