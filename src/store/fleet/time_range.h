#pragma once

// The range of time that two typed ends mean, in the local zone and at a given moment.

#include <cstdint>
#include <optional>
#include <string>

namespace unspool::store {

struct TypedEnd {
  std::string option;  // for messages
  std::optional<std::string> text;
};

// In Unix seconds. It has the ends that were typed, which may be in the wrong order.
struct TimeRange {
  std::optional<uint32_t> since;
  std::optional<uint32_t> until;
};

// A clock time with no day takes its day from the other end, if that has a day or a clock time. Otherwise it is
// today's, or yesterday's if that was less than 12 hours ago. A day with no clock time is its start, except as the end
// of a range that starts within it. Throws Failure, which names the option, for what is no time or could be several.
TimeRange parse_time_range(const TypedEnd& since, const TypedEnd& until, uint32_t now);

}  // namespace unspool::store
