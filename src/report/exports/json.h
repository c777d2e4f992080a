#pragma once

#include <string>

#include "profile/profile.h"

namespace unspool::report {

// The object that `--format json` prints.
std::string json_overview(const profile::Profile& profile);

}  // namespace unspool::report
