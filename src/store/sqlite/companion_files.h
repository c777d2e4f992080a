#pragma once

// SQLite keeps PATH-wal, PATH-shm and PATH-journal beside a database. It overwrites or removes whatever has those
// names. No connection of this process may be open during these calls: reading a file ends SQLite's locks on it.

#include <string>

namespace unspool::store {

// Throws Failure if such a name is too long, or is that of a file that SQLite did not make. `path` has no links.
void require_no_foreign_companions(const std::string& path);

// Removes those of an earlier database, which SQLite would apply to a new one. Throws as the above does.
void remove_companions(const std::string& path);

}  // namespace unspool::store
