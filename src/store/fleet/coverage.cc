#include "store/fleet/coverage.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>

#include "support/clock.h"

namespace unspool::store {
namespace {

// In milliseconds from the start of the axis.
struct Span {
  uint64_t start = UINT64_MAX;
  uint64_t length = 0;

  uint64_t end() const { return start + length; }
};

std::vector<Span> union_of(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Span> united;
  for (const Span& span : spans) {
    if (united.empty() || span.start > united.back().end()) united.push_back(span);
    united.back().length = std::max(united.back().length, span.end() - united.back().start);
  }
  return united;
}

class Axis {
 public:
  Axis(uint32_t first, uint32_t last, uint32_t bin_seconds)
      : first_(first), bin_ms_(uint64_t{bin_seconds} * 1000), bins_(((last - first) / bin_seconds) + 1) {}

  // A window counts wholly in the bin in which it starts, so a bin may hold more or less of a host's time than it is
  // long. How many hosts there were is therefore found from where their windows really lie.
  profile::Coverage cover(std::span<const Watch> watches) const {
    profile::Coverage coverage = {bin_ms_ * millisecond, std::vector<profile::Coverage::Bin>(bins_)};
    std::vector<uint64_t> of_each_host(bins_);
    std::vector<Span> of_all;
    for (const auto& [host, by_bin] : lay_out(watches)) {
      std::vector<Span> of_host;
      for (const auto& [bin, by_agent] : by_bin) {
        std::vector<Span> spans;
        for (const auto& [agent, span] : by_agent) spans.push_back(span);
        for (const Span& span : union_of(spans)) coverage.bins.at(bin).host_ns += span.length * millisecond;
        of_host.insert(of_host.end(), spans.begin(), spans.end());
      }
      add_to_bins(of_host, of_each_host);
      of_all.insert(of_all.end(), of_host.begin(), of_host.end());
      ++coverage.hosts;
    }
    std::vector<uint64_t> of_any_host(bins_);
    add_to_bins(of_all, of_any_host);
    for (size_t bin = 0; bin < bins_; ++bin) {
      auto& [watched_ns, host_ns] = coverage.bins[bin];
      if (of_each_host[bin] > 0)
        watched_ns = static_cast<uint64_t>(__uint128_t{host_ns} * of_any_host[bin] / of_each_host[bin]);
    }
    return coverage;
  }

  Span span_of(const Watch& watch) const { return {uint64_t{watch.time - first_} * 1000, watch.duration_ms}; }

 private:
  using Spans = std::map<std::string_view, std::map<size_t, std::map<uint64_t, Span>>>;  // by host, bin and agent

  // Times are whole seconds, so an agent's windows in a bin are laid end to end.
  Spans lay_out(std::span<const Watch> watches) const {
    Spans spans;
    for (const Watch& watch : watches) {
      const Span own = span_of(watch);
      Span& span = spans[watch.host][own.start / bin_ms_][watch.agent];
      span = {std::min(span.start, own.start), span.length + own.length};
    }
    return spans;
  }

  void add_to_bins(const std::vector<Span>& spans, std::vector<uint64_t>& lengths) const {
    for (const Span& span : union_of(spans)) {
      for (size_t bin = span.start / bin_ms_; bin < bins_ && bin * bin_ms_ < span.end(); ++bin)
        lengths[bin] += std::min(span.end(), (bin + 1) * bin_ms_) - std::max(span.start, bin * bin_ms_);
    }
  }

  uint32_t first_;
  uint64_t bin_ms_;
  size_t bins_;
};

}  // namespace

void Watches::keep_hosts(const std::set<std::string>& hosts) {
  for (std::vector<Watch>* list : {&all, &of_waits})
    std::erase_if(*list, [&](const Watch& watch) { return !hosts.contains(watch.host); });
}

void set_coverage(profile::Run& run, const Counts& counts, const Watches& watches, uint32_t from, uint32_t to) {
  const uint32_t length = counts.bin_seconds();
  uint32_t last = counts.last_bin();
  uint32_t first = std::min(counts.first_bin(), last);
  const auto spare = [&] { return (Counts::most_bins - 1 - ((last - first) / length)) * uint64_t{length}; };
  if (to > last) last += static_cast<uint32_t>(std::min<uint64_t>(counts.bin_of(to - 1) - last, spare()));
  // A bin that starts earlier could have had a window before `from`.
  if (from != 0 && from < first)
    first -= static_cast<uint32_t>(std::min<uint64_t>(counts.bin_of(first - from), spare()));

  const Axis axis(first, last, length);
  run.start_unix_ns = first * second;
  run.coverage = axis.cover(watches.all);
  if (!watches.of_waits.empty()) run.wait_coverage = axis.cover(watches.of_waits);
  if (watches.all.empty()) return;

  uint64_t start_ms = UINT64_MAX;
  uint64_t end_ms = 0;
  for (const Watch& watch : watches.all) {
    start_ms = std::min(start_ms, axis.span_of(watch).start);
    end_ms = std::max(end_ms, axis.span_of(watch).end());
    run.lost += watch.lost;
  }
  run.lead_ns = start_ms * millisecond;
  run.duration_ns = (end_ms - start_ms) * millisecond;
}

}  // namespace unspool::store
