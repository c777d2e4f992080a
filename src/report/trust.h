#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"

namespace unspool::report {

// How far a profile can be believed, in counts of samples.
struct Trust {
  struct Incomplete {
    Ending ending = Ending::complete;
    uint64_t samples = 0;
  };

  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t derived = 0;                // with a frame derived from code
  uint64_t guessed = 0;                // with a frame guessed by frame pointer
  uint64_t late = 0;                   // with frames read late
  uint64_t missing_caller = 0;         // where a frame-pointer chain has skipped one
  std::vector<Incomplete> incomplete;  // the reasons that occur, commonest first
};

Trust measure_trust(const profile::Profile& profile);

}  // namespace unspool::report
