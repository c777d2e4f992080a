#include "report/exports/source_lines.h"

#include <algorithm>

namespace unspool::report {

using profile::no_id;

std::vector<SourceLine> source_lines(const profile::Profile& profile, profile::FrameId id, profile::FrameNames& names) {
  const profile::Frame& frame = profile.frames[id];
  if (frame.location == no_id) return {{names.of_frame(id).front(), frame.function}};
  std::vector<SourceLine> lines;
  for (profile::LocationId at = frame.location; at != no_id; at = profile.locations[at].inlined_at) {
    const profile::SourceLocation& location = profile.locations[at];
    lines.push_back({names.of_function(location.function), location.function, location.file, location.line});
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace unspool::report
