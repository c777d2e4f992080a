#pragma once

#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::profile {

// By stack: its innermost function outside the kernel and the standard libraries of C, C++ and Rust. Without one, it
// is the innermost that the program has from their templates, or else of the libraries, or else of the kernel.
// A runtime's functions come before all of these, and its standard library's last among them.
std::vector<NameId> find_responsible_names(const Profile& profile, FrameNames& names);

}  // namespace unspool::profile
