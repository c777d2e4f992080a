#pragma once

#include <cstdint>

namespace unspool::library {

// The function that the module with the code at `address` exports as `name`; null if there is none. Unlike dlsym() it
// takes no lock, allocates nothing and leaves dlerror() alone, so it may run while an exception is thrown.
void* find_export(uint64_t address, const char* name);

}  // namespace unspool::library
