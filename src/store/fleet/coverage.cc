#include "store/fleet/coverage.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "support/clock.h"

namespace unspool::store {
namespace {

struct Span {
  uint64_t start_ms = UINT64_MAX;
  uint64_t length_ms = 0;
};

uint64_t length_of_union(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start_ms);
  uint64_t length_ms = 0;
  uint64_t end_ms = 0;
  for (const Span& span : spans) {
    const uint64_t start_ms = std::max(end_ms, span.start_ms);
    end_ms = std::max(end_ms, span.start_ms + span.length_ms);
    length_ms += end_ms - start_ms;
  }
  return length_ms * millisecond;
}

}  // namespace

void set_coverage(profile::Run& run, const Counts& counts, std::span<const Watch> watches, uint32_t from, uint32_t to) {
  const uint32_t length = counts.bin_seconds();
  uint32_t last = counts.last_bin();
  uint32_t first = std::min(counts.first_bin(), last);
  const auto spare = [&] { return (Counts::most_bins - 1 - ((last - first) / length)) * uint64_t{length}; };
  if (to > last) last += static_cast<uint32_t>(std::min<uint64_t>(counts.bin_of(to - 1) - last, spare()));
  // A bin that starts earlier could have had a window before `from`.
  if (from != 0 && from < first)
    first -= static_cast<uint32_t>(std::min<uint64_t>(counts.bin_of(first - from), spare()));

  // Times are whole seconds, so an agent's windows are laid end to end.
  std::map<std::pair<uint32_t, std::string_view>, std::map<uint64_t, Span>> agents;  // by bin and host
  std::set<std::string_view> hosts;
  for (const Watch& watch : watches) {
    Span& span = agents[{(watch.time - first) / length, watch.host}][watch.agent];
    span = {std::min(span.start_ms, uint64_t{watch.time} * 1000), span.length_ms + watch.duration_ms};
    hosts.insert(watch.host);
    run.lost += watch.lost;
  }
  profile::Coverage& coverage = run.coverage.emplace();
  coverage.bin_ns = length * second;
  coverage.bins.resize(((last - first) / length) + 1);
  coverage.hosts = static_cast<uint32_t>(hosts.size());
  std::vector<std::vector<Span>> by_bin(coverage.bins.size());
  for (const auto& [place, of_host] : agents) {
    std::vector<Span> spans;
    for (const auto& [agent, span] : of_host) spans.push_back(span);
    coverage.bins.at(place.first).host_ns += length_of_union(spans);
    by_bin[place.first].insert(by_bin[place.first].end(), spans.begin(), spans.end());
  }
  for (size_t bin = 0; bin < by_bin.size(); ++bin) coverage.bins[bin].watched_ns = length_of_union(by_bin[bin]);
  run.start_unix_ns = first * second;
  run.duration_ns = coverage.bins.size() * coverage.bin_ns;
}

}  // namespace unspool::store
