#pragma once

// How a process joins the recording, for both samplers.

#include <cstdint>

#include "library/loader.h"
#include "preload/protocol/ring.h"

namespace unspool::preload {

// Each sampler defines these five.
extern const Preload this_preload;
// Acts once. Other libraries' constructors may run before the sampler's, so wrappers call it too.
void start_process();
void before_exec();
void after_failed_exec();
// The process is about to leave the recording, and to lose its system calls. See preload/seccomp.h.
void before_filter();

// False if the process is not to be sampled. `in_child` runs after each fork(), and must call rejoin_after_fork().
bool join_recording(void (*in_child)());
bool rejoin_after_fork();

// The loaded code that holds the address. It takes the loader's lock.
library::LoadedRange find_code(const void* address);

extern library::LoadedRange own_code;

// The rest is async-signal-safe.

// Reports the calling thread's name if it has changed. False if there was no room.
bool report_thread_name();

struct Frames {
  uint64_t* words;
  uint32_t count = 0;
  uint64_t last_sp = 0;
  bool has_guess = false;
};

// Adds the frames of `context`, or with null the calling thread's, but for the sampler's own. Returns the Ending.
uint8_t add_frames(const void* context, Frames& frames);

}  // namespace unspool::preload
