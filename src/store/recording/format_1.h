#pragma once

// Recordings of format 1. They have one event and no weights or labels. A wait ends in a frame of the module
// "[off-cpu]", and traced calls have a table of their own.

#include <cstdint>

#include "profile/profile.h"
#include "store/sqlite/database.h"

namespace unspool::store {

int64_t format_of(Database& database);

// Completes a profile that has been read from the columns which both formats have.
void upgrade_from_format_1(Database& database, profile::Profile& profile);

// Drops its tables. Those that a user has added stay.
void drop_format_1(Database& database);

}  // namespace unspool::store
