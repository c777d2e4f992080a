#pragma once

#include "profile/profile.h"

namespace unspool::profile {

inline bool is_off_cpu(const Module& module) { return module.path == off_cpu_path; }

// Whether it is the stack of a blocked thread.
inline bool is_off_cpu(const Profile& profile, StackId stack) {
  return stack != no_id && is_off_cpu(profile.modules[profile.frames[profile.stacks[stack].frame].module]);
}

}  // namespace unspool::profile
