#pragma once

#include "profile/profile.h"

namespace unspool::profile {

// Whether it stands for CPU time that was not sampled. That counts in shares, but is neither a sample nor a stack.
inline bool is_unsampled(const Profile& profile, const Sample& sample) {
  if (sample.stack == no_id) return false;
  return profile.modules[profile.frames[profile.stacks[sample.stack].frame].module].path == unsampled_path;
}

}  // namespace unspool::profile
