#pragma once

// What samples weigh, and the orders in which the exports need them.

#include <cstdint>
#include <span>
#include <vector>

#include "profile/profile.h"

namespace unspool::report {

// The time that one count stands for. 0 if it is a call, or an event that does not measure time.
uint64_t period_ns(const profile::Run& run);

// All the samples of one thread with one stack.
struct MergedSample {
  profile::StackId stack = profile::no_id;
  profile::ThreadId thread = 0;
  Ending ending = Ending::complete;
  uint64_t count = 0;
  uint64_t duration_ns = 0;  // of their calls
};

// In order of stack, ending and thread.
std::vector<MergedSample> merge_samples(std::span<const profile::Sample> samples,
                                        std::span<const profile::Call> calls = {});

// For each thread, the indexes of its samples in order of time.
std::vector<std::vector<uint32_t>> samples_by_thread(const profile::Profile& profile);

}  // namespace unspool::report
