#include "cli/overlap.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "profile/query/time_axis.h"
#include "store/clickhouse/address.h"
#include "store/clickhouse/clickhouse.h"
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
      return store::is_called(condition.first, one, other) || store::is_called(condition.first, other, one);
    };
    const auto others = b.where.find(condition.first);
    return others != b.where.end() &&
           std::ranges::find_first_of(condition.second, others->second, can_both_match) == condition.second.end();
  });
}

// Without the bins before its first window and after its last.
store::Query narrowed(const InputOptions& input, const profile::Run& run) {
  store::Query query = make_query(input.query, input.path);
  const profile::Coverage& coverage = run.coverage.value();
  uint32_t first = UINT32_MAX;
  uint32_t end = 0;
  for (size_t bin = 0; bin < coverage.bins.size(); ++bin) {
    if (coverage.bins[bin].watched_ns == 0) continue;
    first = std::min(first, static_cast<uint32_t>((run.start_unix_ns + (bin * coverage.bin_ns)) / second));
    end = static_cast<uint32_t>((run.start_unix_ns + ((bin + 1) * coverage.bin_ns)) / second);
  }
  query.from = std::max(query.from, first);
  query.to = std::min(query.to, end);
  return query;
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
      profile::length_text(to - from), local_time(from), local_time(to), percent(to - from, base.to - base.from), cure);
}

}  // namespace unspool::cli
