#pragma once

// Ways to show fewer frames.

#include "profile/profile.h"

namespace unspool::profile {

// Each frame keeps only the function that was really called, and its line there.
void drop_inlined_calls(Profile& profile);

// The kernel's frames of each stack become one: the system call's function if there is one, or else the outermost, by
// which a fault or an interrupt has entered.
void fold_kernel_frames(Profile& profile);

}  // namespace unspool::profile
