#pragma once

// System calls that the sampler's signal has interrupted, because no wrapper paused its timer: those that libc makes
// for itself, and those that a program makes by its own instructions.

#include <ucontext.h>

#include <cstdint>

namespace unspool::preload {

enum class Interruption : uint8_t {
  none,       // the thread was running
  restarted,  // it was waiting in a call, which the kernel goes on with
  repeated,   // the call had failed with EINTR or was cut short, and the context now makes it again or finishes it
  failed,     // the call has failed with EINTR, and what it was cannot be told
};

// For the context of a signal's handler.
Interruption undo_interruption(ucontext_t* context);

}  // namespace unspool::preload
