#pragma once

#include <cstdio>

#include "profile/profile.h"

namespace unspool::report {

bool shows_crashes(const profile::Profile& view);

// The signal and the stack of the first crashes of such a view. Those with the same signal and stack are merged.
void print_crashes(const profile::Profile& view, std::FILE* out);

}  // namespace unspool::report
