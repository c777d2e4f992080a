#pragma once

#include <cstdint>

namespace unspool::sources {

// Of this machine's architecture. Null if there is none, or it is newer than the headers that we were built with.
const char* name_of_system_call(int64_t number);

}  // namespace unspool::sources
