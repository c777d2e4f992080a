#pragma once

// Frames that a language runtime has named, among those of machine code.

#include "profile/profile.h"

namespace unspool::profile {

// Whether its frames are a runtime's functions.
bool is_managed(const Module& module);

// Whether its frames mark the place of a runtime's frames that could not be read, as in "[unread Python]".
bool is_unread(const Module& module);

// False if the frame's offset is a hash.
bool has_address(const Profile& profile, const Frame& frame);

// Whether any module is managed or unread.
bool has_runtime_frames(const Profile& profile);

// A stack that has a runtime's frames loses those of machine code, the kernel's included, except for traced functions.
// Other stacks stay whole. Returns whether any sample has lost a frame.
bool hide_native_frames(Profile& profile);

}  // namespace unspool::profile
