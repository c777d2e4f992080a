#pragma once

// Writing a record for each code mapping, as perf does. A sample checks the code of its own frames, so dlopen()
// and dlclose() need no wrappers, and what libc loads for itself is seen too. All of it is async-signal-safe.

#include <cstdint>
#include <optional>
#include <span>

namespace unspool::preload {

struct StackCode {
  uint64_t fingerprint = 0;  // differs if other code has taken the place of a frame's
  bool has_generated_code = false;
};

// Makes sure that the recorder knows what is at each frame's address now. Nothing if the ring buffer was full.
std::optional<StackCode> record_mappings_of(std::span<const uint64_t> frames);

// Among the mappings that have been recorded.
bool has_go_code();

// For the child of a fork, whose mappings the recorder does not have yet.
void forget_recorded_mappings();

}  // namespace unspool::preload
