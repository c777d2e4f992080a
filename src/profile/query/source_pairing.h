#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// A runtime's function is known by its name, file and first line. This gives those of the base the paths and first
// lines that they have in the profile, where their files or they have moved. Their locations are left alone.
void pair_managed_functions(const Profile& profile, Profile& base);

}  // namespace unspool::profile
