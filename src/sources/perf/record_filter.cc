#include "sources/perf/record_filter.h"

#include <algorithm>

#include "support/clock.h"

namespace unspool::sources {

void RecordFilter::take_side_band(ParsedRecord&& record, int cpu, std::vector<Event>& events) {
  if (record.is_throttled) return take_throttle(record, cpu);
  Event& event = record.event;
  if (const Lost* lost = std::get_if<Lost>(&event.what)) {
    side_band_lost_ += lost->count;
    // An agent would otherwise lack a lost mapping for as long as its process lives.
    if (settings_.is_continuous) events.push_back({.time_ns = event.time_ns, .what = CoverageGap{}});
    return;
  }
  const auto pid = static_cast<pid_t>(event.pid);
  if (std::holds_alternative<Renamed>(event.what) && is_command(event.pid))
    exec_ns_ = std::min(exec_ns_, event.time_ns);
  if (std::holds_alternative<Forked>(event.what) && settings_.follows_threads) started_.insert(pid);
  if (std::holds_alternative<Exited>(event.what)) {
    exited_.push_back(event.tid);
    if (event.tid == event.pid) started_.erase(pid);
  }
  events.push_back(std::move(event));
}

// Throttling ends at the CPU's next scheduler tick. For a thread that has left the CPU, the record comes later.
void RecordFilter::take_throttle(const ParsedRecord& record, int cpu) {
  constexpr uint64_t longest_tick = 10 * millisecond;
  const Event& event = record.event;
  const uint64_t since_ns = std::exchange(throttled_since_ns_[cpu], 0);
  if (record.is_throttled == true) {
    if (event.tid != 0) throttled_since_ns_[cpu] = event.time_ns;  // an idle CPU without ticks loses nothing
  } else if (since_ns != 0) {
    throttled_ns_ += std::min(event.time_ns - since_ns, longest_tick);
  }
}

void RecordFilter::take_sample(ParsedRecord&& record, int cpu, std::vector<Event>& events) {
  if (record.is_throttled) return take_throttle(record, cpu);
  if (Sampled* sample = std::get_if<Sampled>(&record.event.what)) {
    sample->leaves_cpu |= switch_sources_.contains(record.source_id);
    const bool is_idle_or_hidden = record.event.tid == 0;  // the latter in a pid namespace outside ours
    const bool is_our_own_code = record.event.time_ns < exec_ns_ && is_command(record.event.pid);
    std::optional<Weight> weight = counters_.weigh(record);
    const bool is_waker = sample->futex != 0 && !sample->leaves_cpu;
    if (is_waker) weight = {settings_.waker, record.period.value_or(0)};
    if (is_idle_or_hidden || is_our_own_code ||
        (!sample->leaves_cpu && !is_waker && is_duplicate(record, cpu, weight ? weight->event : 0)))
      return;
    if (weight) sample->weights = {{weight->event, weight->weight * sample->count}};
    if (!weight && !sample->leaves_cpu && has_slowed_ticks_)
      sample->count *= record.period.value_or(0) / settings_.tick_period;
  }
  if (Lost* lost = std::get_if<Lost>(&record.event.what)) {
    const uint64_t known = std::min(lost->count, lost_without_record_);
    lost_without_record_ -= known;
    lost->count -= known;
    samples_lost_ += lost->count;
  }
  events.push_back(std::move(record.event));
}

// A thread that starts while we attach may both inherit an event and get its own. Only the first to fire counts.
bool RecordFilter::is_duplicate(const ParsedRecord& record, int cpu, profile::EventId event) {
  if (!may_have_duplicates_ || record.event.time_ns < own_timers_since_ns_) return false;
  const bool is_second =
      first_sources_[record.event.tid].try_emplace({cpu, event}, record.source_id).first->second != record.source_id;
  has_duplicates_ |= is_second;
  return is_second;
}

// After its last samples, an id may pass to a thread with other events: by reuse, or at another thread's exec.
void RecordFilter::end_drain() {
  for (const uint32_t tid : std::exchange(exited_, {})) {
    first_sources_.erase(tid);
    counters_.forget_thread(tid);
  }
}

uint64_t RecordFilter::count_unreported_losses(uint64_t total, bool records_follow) {
  const uint64_t unreported = total - std::min(total, samples_lost_);
  samples_lost_ += unreported;
  if (records_follow) lost_without_record_ += unreported;
  return unreported;
}

}  // namespace unspool::sources
