#pragma once

// Samples in the orders in which the exports need them.

#include <cstdint>
#include <span>
#include <vector>

#include "profile/profile.h"

namespace unspool::report {

// All the samples of one thread with one stack and event.
struct MergedSample {
  profile::StackId stack = profile::no_id;
  profile::ThreadId thread = 0;
  Ending ending = Ending::complete;
  profile::EventId event = 0;
  uint64_t count = 0;
  uint64_t weight = 0;
  uint64_t duration_ns = 0;  // the sum of their duration labels
};

// In order of stack, ending and thread.
std::vector<MergedSample> merge_samples(const profile::Profile& profile, std::span<const profile::Sample> samples);

// For each thread, the indexes of its samples in order of time.
std::vector<std::vector<uint32_t>> samples_by_thread(const profile::Profile& profile);

}  // namespace unspool::report
