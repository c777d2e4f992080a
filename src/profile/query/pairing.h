#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// Reports compare by name, and a new build changes names: of its files, of threads that are called after them, and of
// lambdas, which have numbers. This renames those of `base`, and moves its lines with their functions.
void pair_with(const Profile& profile, Profile& base);

}  // namespace unspool::profile
