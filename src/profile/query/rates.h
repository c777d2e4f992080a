#pragma once

// Two parts of a store may differ in length and in their number of hosts. Their rates are compared by scaling the
// base's weights once, to the profile's host time. Reports then compare amounts. Counts of samples stay as they were,
// so the mean weight still gives the variance.

#include <cstdint>
#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// The time watched, added up over hosts. A large fleet's does not fit in 64 bits of nanoseconds.
double host_seconds(const Coverage& coverage);

// The share of a store's host time in which waits were recorded. It is 1 for a recording.
double share_with_waits(const Run& run);

// For what exists only for a while, such as a container: only the bins from its first sample to its last keep their
// host time.
void count_only_lifetime(Profile& profile);

inline bool compares_rates(const Profile& profile) {
  return profile.base && profile.base->comparison == Comparison::rates;
}

// What the base's weights are multiplied by. It is 1 unless rates are compared.
double base_factor(const Profile& profile);

// Multiplies whole numbers. Each is rounded with what the one before has left over, so that their sum is right.
class Multiplier {
 public:
  explicit Multiplier(double factor) : factor_(factor) {}

  uint64_t operator()(uint64_t number);

 private:
  double factor_;
  double left_over_ = 0.5;
};

// For a profile that compares rates. Throws Failure if the weights cannot be scaled.
void scale_base(Profile& profile);

// Sentences on what is compared with what.
std::string describe_rates(const Profile& profile);

}  // namespace unspool::profile
