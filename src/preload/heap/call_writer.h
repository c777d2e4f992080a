#pragma once

// The heap sampler's side of the HeapRing. All but begin_heap_recording() is async-signal-safe, and keeps errno.

#include <cstdint>

#include "preload/protocol/heap_ring.h"

namespace unspool::preload {

// Once the process has joined a recording. False if the kernel refuses.
bool begin_heap_recording(bool has_own_malloc);

// Before and after a fork.
void expect_forked_program();
void end_fork_in_parent();

// Makes the child of a fork a program of its own. Without this call, its first record does.
void begin_forked_program();

// These wait while the recorder is behind, and do nothing once the recording is over.
void write_call(HeapCall call, uint64_t address = 0, uint64_t size = 0);
// For a mapping, `function` is the one that was called. It becomes the innermost frame.
void write_call_with_stack(HeapCall call, uint64_t address, uint64_t size, uint64_t function = 0);

// After code has been unloaded, the same return addresses may mean other frames.
void forget_known_stacks();

}  // namespace unspool::preload
