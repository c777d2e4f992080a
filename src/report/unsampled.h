#pragma once

#include "profile/profile.h"

namespace unspool::report {

// Whether it stands for CPU time that was not sampled. That counts in shares, but is neither a sample nor a stack.
inline bool is_unsampled(const profile::Profile& profile, const profile::Sample& sample) {
  if (sample.stack == profile::no_id) return false;
  return profile.modules[profile.frames[profile.stacks[sample.stack].frame].module].path == profile::unsampled_path;
}

}  // namespace unspool::report
