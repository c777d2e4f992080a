#pragma once

#include <string>

#include "profile/profile.h"

namespace unspool::store {

// Loads a recording, finished or not. Every id and enumerator in the result is valid. Throws Failure for a file that
// is missing, damaged, too new or no recording at all.
profile::Profile read_recording(const std::string& path);

// The same for the samples alone, of a recording that was written from `profile`.
void read_samples_of(const std::string& path, profile::Profile& profile);

}  // namespace unspool::store
