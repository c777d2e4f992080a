#pragma once

#include <cstdio>

#include "profile/profile.h"

namespace unspool::report {

// The part of a summary that is about calls: their times, their callers and the slowest.
void print_trace_summary(const profile::Profile& profile, std::FILE* out);

}  // namespace unspool::report
