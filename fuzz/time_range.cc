// The two ends of a range of time, as typed. The parts: --since; --until, if it is not empty.

#include <cstdlib>

#include "input.h"
#include "store/fleet/time_range.h"
#include "store/fleet/typed_time.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  constexpr uint32_t now = 1'792'891'800;  // 2026-10-25, in the hour that this zone repeats
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  const std::string since(text_of(input.next_part()));
  const std::string until(text_of(input.next_part()));
  store::continues_time(since);
  const auto parse = [&](const std::string& start) {
    return store::parse_time_range({"--since", start}, {"--until", until.empty() ? std::nullopt : std::optional(until)},
                                   now);
  };
  const store::TimeRange range = parse(since);
  require(range.since && range.until.has_value() != until.empty(), "a range has the ends that were typed");
  require(parse(" " + since + "\t").since == range.since, "spaces around a time change nothing");
}

}  // namespace unspool::fuzz
