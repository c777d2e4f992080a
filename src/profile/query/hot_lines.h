#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"
#include "profile/query/shares.h"

namespace unspool::profile {

// A line of one function, wherever that was inlined; or all of the function's code that has no debug data.
struct HotLine {
  NameId function = 0;
  std::string_view file;  // by FrameNames::file_name(), so that two builds compare; empty without debug data
  uint32_t line = 0;
  Counts counts;
};

// The lines that have samples by that measure, by falling Shares::rank(), then by name.
std::vector<HotLine> find_hot_lines(const Profile& profile, FrameNames& names, Measure measure, Sides sides);

// As in "parse.c:12". Line 0, which compilers give to code of no one line, is "?".
std::string file_and_line(std::string_view file, uint32_t line);

}  // namespace unspool::profile
