#pragma once

// The environment for a program that a sampled process starts. It is made between vfork and exec, so it is
// async-signal-safe and lives in memory that the caller gives.

#include <cstddef>

namespace unspool::preload {

// Call it once, at start-up, with the value of the preload's variable.
void remember_recording(const char* address);

class ChildEnvironment {
 public:
  // `program` is the file that is about to run. `given` may be null.
  ChildEnvironment(const char* program, char* const* given);

  // 0 if the given environment will do.
  size_t bytes_needed() const;

  // The given one with the sampler put back, or taken out for a program whose loader would fail on it.
  char* const* build(void* memory) const;

 private:
  char* const* given_;
  size_t count_ = 0;
  const char* preloads_ = "";
  bool has_ring_ = false;
  bool has_sampler_ = false;
  bool is_sampler_misplaced_ = false;
  bool wants_sampler_ = false;
};

}  // namespace unspool::preload
