#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// Appends the rows of `other` to `profile`, and makes its samples the profile's base. They lose their labels.
void set_baseline(Profile& profile, Profile other);

}  // namespace unspool::profile
