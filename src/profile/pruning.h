#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// Removes the locations, functions and files that no frame leads to, and renumbers the rest.
void drop_unused_names(Profile& profile);

}  // namespace unspool::profile
