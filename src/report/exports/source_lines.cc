#include "report/exports/source_lines.h"

#include <algorithm>

namespace unspool::report {

using profile::no_id;

std::vector<SourceLine> source_lines(const profile::Profile& profile, profile::FrameId id, profile::Labels& labels) {
  const profile::Frame& frame = profile.frames[id];
  if (frame.place == no_id) return {{labels.of_frame(id).front(), frame.function}};
  std::vector<SourceLine> lines;
  for (profile::PlaceId at = frame.place; at != no_id; at = profile.places[at].inlined_at) {
    const profile::Place& place = profile.places[at];
    lines.push_back({labels.of_function(place.function), place.function, place.file, place.line});
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace unspool::report
