#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::profile {

struct Declaration {
  FileId file = no_id;
  uint32_t line = 0;
};

// By name; those that are made later have none. One that stands for functions of several files has no file, and one
// for several lines of a file no line.
std::vector<Declaration> find_declarations(const Profile& profile, FrameNames& names);

}  // namespace unspool::profile
