#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// A lambda's name has its line or its number, and changes when code is added before it. So do the names of templates
// that take it. This gives each such function of `base` the name of the one in `profile` that is most like it.
void renumber_lambdas(const Profile& profile, Profile& base);

}  // namespace unspool::profile
