#include "cli/overlap.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "store/clickhouse/address.h"
#include "store/clickhouse/clickhouse.h"
#include "store/fleet/cgroup_labels.h"
#include "support/clock.h"
#include "support/numbers.h"

namespace unspool::cli {
namespace {

bool is_same_store(const std::string& a, const std::string& b) {
  if (store::is_url(a) && store::is_url(b)) return store::Address::parse(a).url() == store::Address::parse(b).url();
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

bool are_disjoint(const store::Query& a, const store::Query& b) {
  return std::ranges::any_of(a.where, [&](const auto& condition) {
    const auto can_both_match = [&](const std::string& one, const std::string& other) {
      if (one == other) return true;
      return condition.first == "cgroup" &&
             (store::is_within_cgroup(one, other) || store::is_within_cgroup(other, one));
    };
    const auto others = b.where.find(condition.first);
    return others != b.where.end() &&
           std::ranges::find_first_of(condition.second, others->second, can_both_match) == condition.second.end();
  });
}

// Without the time before its first window and after its last.
store::Query narrowed(const InputOptions& input, const profile::Run& run) {
  store::Query query = make_query(input.query, input.path);
  query.from = std::max(query.from, static_cast<uint32_t>(run.start_unix_ns / second));
  query.to = std::min(query.to, static_cast<uint32_t>((run.start_unix_ns + run.duration_ns) / second));
  return query;
}

std::string length_text(uint32_t seconds) {
  std::string text;
  for (const auto& [size, unit] : {std::pair(86'400U, 'd'), {3600U, 'h'}, {60U, 'm'}, {1U, 's'}}) {
    if (seconds >= size) text += fmt::format("{}{}", seconds / size, unit);
    seconds %= size;
  }
  return text;
}

}  // namespace

std::optional<std::string> note_on_overlap(const InputOptions& input, const profile::Run& run,
                                           const InputOptions& base_input, const profile::Run& base_run) {
  const store::Query own = narrowed(input, run);
  const store::Query base = narrowed(base_input, base_run);
  const uint32_t from = std::max(own.from, base.from);
  const uint32_t to = std::min(own.to, base.to);
  if (from >= to || !is_same_store(input.path, base_input.path) || are_disjoint(own, base)) return std::nullopt;

  const std::string cure = base.from < own.from ? "use --base-until " + local_time(own.from)
                           : base.to > own.to   ? "use --base-since " + local_time(own.to)
                                                : "give the base another time, or a key of --where another value";
  return fmt::format(
      "The base overlaps the profile by {}, from {} to {}, which is {} of the base's time. Samples that count in both "
      "make differences look smaller; {}.",
      length_text(to - from), local_time(from), local_time(to), percent(to - from, base.to - base.from), cure);
}

}  // namespace unspool::cli
