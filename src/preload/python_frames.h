#pragma once

// The calling thread's Python frames, in a program that is linked with CPython. All but the first is async-signal-safe.

#include <cstdint>
#include <span>

#include "preload/ring_writer.h"

namespace unspool::preload {

void find_python();

// For a thread that has made a call, and was not interrupted. 0 if it has no Python frames.
uint64_t hash_python_frames(std::span<void*> scratch);

// Appends a TickPart to a payload of `size` bytes, and returns the new size.
uint64_t add_python_frames(RecordWriter& writer, uint64_t size);

}  // namespace unspool::preload
