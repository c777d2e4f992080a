#pragma once

// One time as a person types it, or pastes it from a log. time_range.h gives it a meaning.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace unspool::store {

constexpr int64_t seconds_a_day = 86'400;

// It has one of the first two, or else a day, a clock time or both.
struct TypedTime {
  std::optional<double> seconds_ago;
  std::optional<double> unix_time;

  std::optional<int64_t> date;      // in days since 1970
  std::optional<int64_t> days_ago;  // for "today" and "yesterday"
  std::optional<int64_t> clock;     // in seconds since midnight
  std::optional<int64_t> offset;    // in seconds east of UTC; without it the time is local

  bool has_day() const { return date || days_ago; }
};

// Throws Failure, whose message goes on from the quoted text: "needs a unit, …".
TypedTime parse_time(std::string_view text);

// Whether a word can be a later part of a time that was typed without quotes, as "16:04", "minutes" and "UTC" can.
bool continues_time(std::string_view word);

// As in "+01:00".
std::string offset_text(int64_t offset);

}  // namespace unspool::store
