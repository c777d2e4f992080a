#pragma once

#include <span>

#include "process/binary.h"
#include "profile/profile.h"

namespace unspool::capture {

// Adds a note to the run for each reason that a module's .sframe was not read. `binaries` is by ModuleId, and null
// where there is no file.
void note_ignored_tables(std::span<process::Binary* const> binaries, profile::Profile& profile);

}  // namespace unspool::capture
