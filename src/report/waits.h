#pragma once

#include "profile/profile.h"

namespace unspool::report {

inline bool is_off_cpu(const profile::Module& module) { return module.path == profile::off_cpu_path; }

// Whether it is the stack of a blocked thread.
inline bool is_off_cpu(const profile::Profile& profile, profile::StackId stack) {
  return stack != profile::no_id && is_off_cpu(profile.modules[profile.frames[profile.stacks[stack].frame].module]);
}

}  // namespace unspool::report
