#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "profile/query/frame_names.h"

namespace unspool::report {

// A function that a frame is in, really or by inlining.
struct SourceLine {
  profile::NameId name = 0;
  profile::FunctionId function = profile::no_id;
  profile::FileId file = profile::no_id;
  uint32_t line = 0;  // 0 if unknown
};

// The function that was really called, then the calls inlined in it. Never empty.
std::vector<SourceLine> source_lines(const profile::Profile& profile, profile::FrameId id, profile::FrameNames& names);

}  // namespace unspool::report
