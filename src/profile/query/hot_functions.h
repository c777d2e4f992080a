#pragma once

#include <vector>

#include "profile/profile.h"
#include "profile/query/labels.h"
#include "profile/query/shares.h"

namespace unspool::profile {

struct HotFunction {
  LabelId label = 0;
  Counts counts;
};

// The functions that have samples by that measure, by falling Shares::rank(), then by name.
std::vector<HotFunction> find_hot_functions(const Profile& profile, Labels& labels, Measure measure);

// The same for time off the CPU alone, which counts for the innermost function outside the system's own code.
std::vector<HotFunction> find_waiting_functions(const Profile& profile, Labels& labels);

}  // namespace unspool::profile
