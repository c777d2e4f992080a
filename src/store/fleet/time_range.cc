#include "store/fleet/time_range.h"

#include <algorithm>
#include <ctime>

#include "store/fleet/typed_time.h"
#include "support/failure.h"

// A "wall" time is what a zone's calendar and clock show, counted in seconds since they showed 1970-01-01 00:00.

namespace unspool::store {
namespace {

constexpr int64_t half_a_day = seconds_a_day / 2;

int64_t local_offset(std::time_t time) {
  std::tm parts = {};
  localtime_r(&time, &parts);
  return parts.tm_gmtoff;
}

// From 0 to just under a day.
int64_t within_day(int64_t seconds) { return ((seconds % seconds_a_day) + seconds_a_day) % seconds_a_day; }
int64_t start_of_day(int64_t wall) { return wall - within_day(wall); }

class End {
 public:
  End(const TypedEnd& typed, int64_t now) : name_(fmt::format("{} '{}'", typed.option, *typed.text)), now_(now) {
    try {
      time_ = parse_time(*typed.text);
    } catch (const Failure& failure) {
      throw Failure("{} {}", name_, failure.what());
    }
    if (time_.date) day_ = *time_.date * seconds_a_day;
    if (time_.days_ago) day_ = today() - (*time_.days_ago * seconds_a_day);
  }

  bool lacks_day() const { return time_.clock && !day_; }
  bool has_day() const { return day_.has_value(); }

  // For a clock time that has no other end to go by. `may_be_ahead` allows one that is still to come.
  void take_day_from_now(bool may_be_ahead) {
    day_ = today();
    const int64_t ahead = wall() - wall_at(now_);
    if (ahead > half_a_day) {
      *day_ -= seconds_a_day;
    } else if (ahead > 0 && !may_be_ahead) {
      const int64_t clock = within_day(wall_at(now_));
      throw Failure(
          "{} is still to come today, as it is {:02}:{:02} at UTC{}; put 'yesterday' before it, or give its "
          "offset from UTC",
          name_, clock / 3600, clock / 60 % 60, offset_text(wall_at(now_) - now_));
    }
  }

  // `direction` is 1 if this end is the later one, and -1 if it is the earlier.
  void take_day_from(const End& other, int direction) {
    if (!other.time_.clock && direction > 0 && other.day_ != other.today())
      throw Failure("{} could be today or on the day of {}; put its day before it", name_, other.name_);
    const int64_t other_wall = time_.offset == other.time_.offset ? other.wall() : wall_at(other.unix_time());
    day_ = other.time_.clock ? start_of_day(other_wall) : other.day_;
    // A range may cross midnight. One that would then be longer than 12 hours has more likely had its ends swapped.
    if (other.time_.clock && (other_wall - wall()) * direction >= half_a_day) *day_ += direction * seconds_a_day;
  }

  // In "16:00 to 17:00 UTC", the offset is probably meant for both.
  void require_clear_zone(const End& other) const {
    if (lacks_day() && !time_.offset && other.time_.offset && other.time_.offset != local_offset(now_))
      throw Failure("{} could be local or in the zone of {}; give both an offset from UTC", name_, other.name_);
  }

  void move_to_end_of_day_if_it_holds(const End& since) {
    if (day_ && !time_.clock && day_ == start_of_day(wall_at(since.unix_time()))) *day_ += seconds_a_day;
  }

  uint32_t unix_time() const {
    const double seconds = time_.seconds_ago ? static_cast<double>(now_) - *time_.seconds_ago
                           : time_.unix_time
                               ? *time_.unix_time
                               : static_cast<double>(time_.offset ? wall() - *time_.offset : local_time());
    if (seconds >= UINT32_MAX) {
      throw Failure("{} is after the year 2105{}", name_,
                    time_.unix_time ? "; a Unix time is in seconds, not milliseconds" : "");
    }
    return static_cast<uint32_t>(std::max(seconds, 0.0));
  }

 private:
  int64_t wall_at(int64_t time) const { return time + time_.offset.value_or(local_offset(time)); }
  int64_t today() const { return start_of_day(wall_at(now_)); }
  int64_t wall() const { return day_.value_or(0) + time_.clock.value_or(0); }

  int64_t local_time() const {
    const int64_t before = local_offset(wall() - seconds_a_day);
    const int64_t after = local_offset(wall() + seconds_a_day);
    const bool fits_before = local_offset(wall() - before) == before;
    const bool fits_after = local_offset(wall() - after) == after;
    if (before != after && fits_before == fits_after && time_.clock) {
      throw Failure("{} {}; add its offset from UTC: {} before the change, or {} after it", name_,
                    fits_before ? "comes twice here, as the clocks are set back then"
                                : "does not exist here, as the clocks are set forward over it",
                    offset_text(before), offset_text(after));
    }
    // A day whose midnight is repeated starts at the first, and one whose midnight is skipped starts at the change.
    return wall() - (fits_after && !fits_before ? after : before);
  }

  std::string name_;
  int64_t now_;
  TypedTime time_;
  std::optional<int64_t> day_;  // the wall time of its start
};

void choose_days(End& since, End& until) {
  since.require_clear_zone(until);
  until.require_clear_zone(since);
  if (since.lacks_day()) until.has_day() ? since.take_day_from(until, -1) : since.take_day_from_now(false);
  if (until.lacks_day()) since.has_day() ? until.take_day_from(since, 1) : until.take_day_from_now(true);
  until.move_to_end_of_day_if_it_holds(since);
}

std::optional<uint32_t> parse_alone(const TypedEnd& typed, uint32_t now) {
  if (!typed.text) return std::nullopt;
  End end(typed, now);
  if (end.lacks_day()) end.take_day_from_now(false);
  return end.unix_time();
}

}  // namespace

TimeRange parse_time_range(const TypedEnd& since, const TypedEnd& until, uint32_t now) {
  tzset();  // localtime_r() need not
  if (!since.text || !until.text) return {parse_alone(since, now), parse_alone(until, now)};
  End start(since, now);
  End end(until, now);
  choose_days(start, end);
  return {start.unix_time(), end.unix_time()};
}

}  // namespace unspool::store
