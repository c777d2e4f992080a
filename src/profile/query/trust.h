#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// How far a profile can be believed, in counts of samples.
struct Trust {
  struct Culprit {
    std::string path;  // printable
    uint64_t samples = 0;
  };

  struct Doubt {
    uint64_t samples = 0;
    std::vector<Culprit> modules;  // in whose code the next caller was not found for certain; commonest first
  };

  struct Incomplete {
    Ending ending = Ending::complete;
    Doubt doubt;
  };

  uint64_t samples = 0;
  uint64_t unsampled = 0;  // the weight that has no samples, and counts towards no other figure
  uint64_t complete = 0;
  uint64_t unread = 0;   // that reach their thread's entry, but lack frames of a runtime; they are not complete
  uint64_t late = 0;     // with frames read late
  Doubt derived;         // with a frame derived from code
  Doubt guessed;         // with a frame guessed by frame pointer
  Doubt missing_caller;  // where a frame-pointer chain has skipped one
  std::vector<Incomplete> incomplete;  // the reasons that occur, commonest first
};

// The samples are the profile's, or its base's.
Trust measure_trust(const Profile& profile, std::span<const Sample> samples);

}  // namespace unspool::profile
