#include "store/fleet/typed_time.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

#include "support/failure.h"

namespace unspool::store {
namespace {

struct Unit {
  LazyRE2 names;
  double seconds = 0;
};

const std::array<Unit, 8> units = {{{{"ns"}, 1e-9},
                                    {{"us"}, 1e-6},
                                    {{"ms"}, 1e-3},
                                    {{"s|secs?|seconds?"}, 1},
                                    {{"m|mins?|minutes?"}, 60},
                                    {{"h|hrs?|hours?"}, 3600},
                                    {{"d|days?"}, seconds_a_day},
                                    {{"w|weeks?"}, 7 * seconds_a_day}}};

const Unit* find_unit(const std::string& name) {
  const auto* unit = std::ranges::find_if(units, [&](const Unit& each) { return RE2::FullMatch(name, *each.names); });
  return unit == units.end() ? nullptr : unit;
}

// In lower case, with single spaces between its words, and with a hyphen for a minus sign.
std::string normalized(std::string_view typed) {
  static const RE2 spaces(R"([\s\pZ\x{200B}\x{FEFF}]+)");
  static const RE2 minus(R"(\x{2212})");
  std::string text(typed);
  RE2::GlobalReplace(&text, spaces, " ");
  RE2::GlobalReplace(&text, minus, "-");
  if (text.ends_with(' ')) text.pop_back();
  if (text.starts_with(' ')) text.erase(0, 1);
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

// Of a few digits, and 0 of none.
int number_of(const std::string& digits) { return digits.empty() ? 0 : std::stoi(digits); }

Failure not_a_time() { return Failure("is not a time such as 30m, 16:04, yesterday or 2026-01-31T14:00+01:00"); }

std::optional<double> parse_duration(const std::string& text) {
  static const RE2 whole(R"((?:now ?- ?|- ?)?(.+?)(?: ?ago)?)");
  static const RE2 term(R"(((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) ?([a-z]+),? ?)");
  re2::StringPiece rest;
  if (!RE2::FullMatch(text, whole, &rest)) return std::nullopt;
  double seconds = 0;
  // Each unit is smaller than the one before: "2h 1h" is more likely a range than a sum.
  for (const Unit* previous = units.data() + units.size(); !rest.empty();) {
    double amount = 0;
    std::string name;
    const Unit* unit = RE2::Consume(&rest, term, &amount, &name) ? find_unit(name) : nullptr;
    if (unit == nullptr || unit >= previous) return std::nullopt;
    previous = unit;
    seconds += amount * unit->seconds;
  }
  return seconds;
}

void refuse_ambiguous(std::string_view typed, const std::string& text) {
  static const RE2 bare(R"(-?(\d+\.?\d*|\.\d+)(?: ago)?)");
  static const RE2 capital_m(R"([^a-zA-Z]*\d[^a-zA-Z]*M(?:[^a-zA-Z0-9].*)?)");
  static const RE2 year_last(R"(\d\d?(?:[-/.]\d\d?[-/.](?:\d{4}|\d\d?)|/\d\d?)(?:[ t,].*)?)");
  if (std::string number; RE2::FullMatch(text, bare, &number)) {
    throw Failure(
        "is a bare number; give it a unit, as in {0}m or {0}h, or write a clock time as 16:00, a date as "
        "2026-01-31 or a Unix time as @{0}",
        number);
  }
  if (RE2::FullMatch(std::string(typed), capital_m))
    throw Failure("could be minutes or months; write m for minutes, or count in days, as in 30d");
  if (RE2::FullMatch(text, year_last))
    throw Failure("could have the day or the month first; write a date as YEAR-MONTH-DAY, as in 2026-01-31");
}

// Each of these removes its part from the start of `rest`, if it is there.

void take_day(re2::StringPiece& rest, TypedTime& time) {
  static const RE2 by_name(" ?(today|yesterday)");
  static const RE2 by_date(R"((\d{4})[-/](\d\d?)[-/](\d\d?))");
  std::string name;
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  if (RE2::Consume(&rest, by_name, &name)) {
    time.days_ago = name == "today" ? 0 : 1;
  } else if (RE2::Consume(&rest, by_date, &year, &month, &day)) {
    const std::chrono::year_month_day date =
        std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day);
    if (!date.month().ok()) throw Failure("has no month {}; write a date as YEAR-MONTH-DAY", month);
    if (!date.ok()) {
      throw Failure("is not a date: that month has the days 1 to {}",
                    static_cast<unsigned>((date.year() / date.month() / std::chrono::last).day()));
    }
    time.date = std::chrono::sys_days(date).time_since_epoch().count();
  }
}

void take_clock(re2::StringPiece& rest, TypedTime& time) {
  static const RE2 after_day("(?:t|,? (?:at )?)");
  static const RE2 digits(R"((\d\d?)(?::(\d\d?)(?::(\d\d?)(?:[.,]\d+)?)?)?(?: ?([ap])\.?m\b\.?)?)");
  re2::StringPiece after = rest;
  int hour = 0;
  std::string minute;
  std::string second;
  std::string half;
  if (time.has_day() && !RE2::Consume(&after, after_day)) return;
  if (!RE2::Consume(&after, digits, &hour, &minute, &second, &half) || (minute.empty() && half.empty())) return;
  if (!half.empty()) {
    if (hour < 1 || hour > 12) throw Failure("is not a clock time: with am or pm, the hours are 1 to 12");
    hour = (hour % 12) + (half == "p" ? 12 : 0);
  }
  // A leap second is :60, and the end of a day is 24:00.
  time.clock = (hour * 3600) + (number_of(minute) * 60) + number_of(second);
  if (number_of(minute) > 59 || number_of(second) > 60 || time.clock > seconds_a_day)
    throw Failure("is not a clock time: a day runs from 00:00:00 to 23:59:59");
  rest = after;
}

void take_offset(re2::StringPiece& rest, TypedTime& time) {
  // Go also prints the zone's abbreviation, which adds nothing to the offset.
  static const RE2 numeric(R"(( ?(?:(?:utc|gmt) ?)?)([-+])(\d\d??)(?:(:?)(\d\d))?\b(?: [a-z]{2,4}[tck]$)?)");
  static const RE2 zero(R"( ?(?:z|utc|gmt)\b)");
  std::string before;
  char sign = 0;
  int hours = 0;
  std::string colon;
  std::string minutes;
  if (!RE2::Consume(&rest, numeric, &before, &sign, &hours, &colon, &minutes)) {
    if (RE2::Consume(&rest, zero)) time.offset = 0;
    return;
  }
  if (before.empty() && !time.clock) throw not_a_time();
  const int size = (hours * 3600) + (number_of(minutes) * 60);
  const bool is_unused = hours > 14 || number_of(minutes) > 59 || size % 900 != 0 || (hours == 0 && size != 0);
  const bool could_end_range = size > time.clock || size + (seconds_a_day / 2) < time.clock;
  if (before.empty() && sign == '-' && !colon.empty() && could_end_range && (!time.date || is_unused)) {
    throw Failure(
        "could be a range or have an offset from UTC; give each end its own option, or write an offset as "
        "in '09:00 UTC-10'");
  }
  if (is_unused) throw Failure("has an offset from UTC that no place has; write one as in +01:00 or -0500");
  time.offset = sign == '-' ? -size : size;
}

}  // namespace

TypedTime parse_time(std::string_view text) {
  static const RE2 since_1970(R"(@ ?(\d+)(?:[.,]\d+)?)");
  static const RE2 abbreviation(" ?[a-z]{2,4}[tk]");
  static const RE2 place(" [a-z]+/[a-z_/-]+");
  const std::string plain = normalized(text);
  if (plain == "now" || plain == "0") return {.seconds_ago = 0};
  if (double seconds = 0; RE2::FullMatch(plain, since_1970, &seconds)) return {.unix_time = seconds};
  refuse_ambiguous(text, plain);
  if (const std::optional<double> seconds = parse_duration(plain)) return {.seconds_ago = seconds};

  TypedTime time;
  re2::StringPiece rest = plain;
  take_day(rest, time);
  take_clock(rest, time);
  if (!time.has_day() && !time.clock) throw not_a_time();
  take_offset(rest, time);
  if (!time.has_day()) take_day(rest, time);
  if (RE2::FullMatch(rest, abbreviation)) {
    throw Failure(
        "has a zone's abbreviation, and one such as CST or IST stands for several zones; give the offset from "
        "UTC, as in '16:04 -06:00', or leave it out for local time");
  }
  if (RE2::FullMatch(rest, place))
    throw Failure("names a zone; put that in the variable TZ, or give the offset from UTC, as in '16:04 +01:00'");
  if (!rest.empty()) throw not_a_time();
  return time;
}

bool continues_time(std::string_view word) {
  static const RE2 part(R"(\d\d?:\d.*|\d*(?:[ap]\.?m\.?)?|at|ago|today|yesterday|z|(?:utc|gmt)?(?:[-+]\d[\d:]*)?)");
  static const RE2 abbreviation("[A-Z]{2,4}[TK]");
  const std::string plain = normalized(word);
  return !plain.empty() && (RE2::FullMatch(plain, part) || RE2::FullMatch(std::string(word), abbreviation) ||
                            find_unit(plain) != nullptr || parse_duration(plain));
}

std::string offset_text(int64_t offset) {
  return fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', std::abs(offset) / 3600, std::abs(offset) / 60 % 60);
}

}  // namespace unspool::store
