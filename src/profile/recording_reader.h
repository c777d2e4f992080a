#pragma once

#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// Loads a recording, finished or not. Every id and enumerator in the result is valid. Throws Failure for a file that
// is missing, damaged, too new or no recording at all.
Profile read_recording(const std::string& path);

}  // namespace unspool::profile
