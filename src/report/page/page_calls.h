#pragma once

#include <cstdint>
#include <span>

#include "report/page/page_timeline.h"
#include "support/json_writer.h"

namespace unspool::report {

// Writes the fields "call_count" and "calls", from which the page finds the times of the calls in any selection. The
// slowest calls of each function, lane and bin are exact, and the others are merged by their bucket of durations.
// `nodes` has each sample's path.
void write_calls(JsonWriter& json, const Profile& profile, const PageTimeline& timeline,
                 std::span<const uint32_t> nodes);

}  // namespace unspool::report
