#pragma once

// Ways to show fewer frames.

#include "profile/profile.h"

namespace unspool::profile {

// Each frame keeps only the function that was really called, and its line there.
void drop_inlined_calls(Profile& profile);

// Whether it is of the kernel's code that leads to any system call, on x86-64, AArch64 and RISC-V.
bool is_dispatcher(const Profile& profile, const Frame& frame);

// The kernel's frames of each stack become one: the function of its system call, or else the outermost, by which it has
// entered the kernel.
void fold_kernel_frames(Profile& profile);

}  // namespace unspool::profile
