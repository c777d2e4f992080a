#pragma once

#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"
#include "profile/query/shares.h"

namespace unspool::profile {

struct HotFunction {
  NameId name = 0;
  Counts counts;
};

// By falling Shares::rank(), then by name.
void sort_functions(std::vector<HotFunction>& functions, const Shares& shares, const FrameNames& names,
                    Measure measure);

// The functions that have samples by that measure, in that order.
std::vector<HotFunction> find_hot_functions(const Profile& profile, FrameNames& names, Measure measure, Sides sides);
inline std::vector<HotFunction> find_hot_functions(const Profile& profile, FrameNames& names, Measure measure) {
  return find_hot_functions(profile, names, measure, Sides::of(profile));
}

// The same where each sample counts for the innermost function outside the kernel and the standard libraries, or else
// for its own. Self and Total are then equal.
std::vector<HotFunction> find_responsible_functions(const Profile& profile, FrameNames& names, Sides sides);

}  // namespace unspool::profile
