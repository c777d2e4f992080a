#pragma once

// Telling the recorder which file each piece of code is from. A sample checks the code of its own frames, so dlopen()
// and dlclose() need no wrappers, and what libc loads for itself is seen too. All of it is async-signal-safe.

#include <cstdint>
#include <span>

namespace unspool::preload {

// Makes sure that the recorder knows what is at each frame's address now. False if the ring had no room for that.
bool announce_code_of(std::span<const uint64_t> frames);

// For the child of a fork, which the recorder starts to know afresh.
void forget_announced_code();

}  // namespace unspool::preload
