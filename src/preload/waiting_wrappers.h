#pragma once

// Wrappers pause the thread's timer around each function of libc that a signal could make fail or cut short, or in
// which a thread commonly waits.

#include <cstdint>

namespace unspool::preload {

// The function that this thread has just returned from, while its wrapper resumes the timer; otherwise 0.
uint64_t just_finished_function();

}  // namespace unspool::preload
