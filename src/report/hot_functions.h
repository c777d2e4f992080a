#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "report/labels.h"

namespace unspool::report {

struct HotFunction {
  LabelId label = 0;
  uint64_t self = 0;   // samples in which it is the innermost frame
  uint64_t total = 0;  // samples in which it occurs, however often
};

// The functions that occur in a sample, by falling self, then total, then name.
std::vector<HotFunction> find_hot_functions(const profile::Profile& profile, Labels& labels);

}  // namespace unspool::report
