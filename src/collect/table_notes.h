#pragma once

#include <span>

#include "binary/origin.h"
#include "profile/profile.h"

namespace unspool::collect {

// Adds a note to the run for each reason that a module's .sframe was not read. `origins` is by ModuleId.
void note_ignored_tables(std::span<const binary::Origin> origins, profile::Profile& profile);

}  // namespace unspool::collect
