#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "sources/engine.h"
#include "sources/perf/counters.h"
#include "sources/perf/perf_record.h"

namespace unspool::sources {

// Turns the records of an engine's perf events into the target's events. It leaves out the samples that are not the
// target's or that come twice, weighs the others, and counts what the kernel has lost or throttled.
class RecordFilter {
 public:
  struct Settings {
    pid_t command = 0;             // if the target is one
    uint64_t tick_period = 0;      // that was asked for
    profile::EventId waker = 0;    // the event of the samples that end a wait
    bool follows_threads = false;  // the events are inherited
    bool is_continuous = false;
  };

  RecordFilter(const Settings& settings, Counters& counters) : settings_(settings), counters_(counters) {}

  // What the engine has opened.
  void add_switch_source(uint64_t id) { switch_sources_.insert(id); }
  void expect_duplicates() { may_have_duplicates_ = true; }
  void start_cgroup_ticks() { exec_ns_ = own_timers_since_ns_ = UINT64_MAX; }
  void end_cgroup_ticks(uint64_t time_ns) { own_timers_since_ns_ = time_ns; }
  void expect_slowed_ticks() { has_slowed_ticks_ = true; }

  void take_side_band(ParsedRecord&& record, int cpu, std::vector<Event>& events);
  void take_sample(ParsedRecord&& record, int cpu, std::vector<Event>& events);
  void end_drain();

  // Gives how many of the kernel's total of lost samples no record has told of. Such records may still follow.
  uint64_t count_unreported_losses(uint64_t total, bool records_follow);

  bool uses_cgroup_ticks() const { return own_timers_since_ns_ == UINT64_MAX; }
  bool has_duplicates() const { return has_duplicates_; }
  uint64_t throttled_ns() const { return throttled_ns_; }
  uint64_t samples_lost() const { return samples_lost_; }
  uint64_t side_band_lost() const { return side_band_lost_; }

  // They may have left the target's tree since.
  const std::unordered_set<pid_t>& started_processes() const { return started_; }

 private:
  bool is_command(uint32_t pid) const { return settings_.command != 0 && std::cmp_equal(pid, settings_.command); }
  void take_throttle(const ParsedRecord& record, int cpu);
  bool is_duplicate(const ParsedRecord& record, int cpu, profile::EventId event);

  const Settings settings_;
  Counters& counters_;
  std::unordered_set<uint64_t> switch_sources_;
  std::unordered_set<pid_t> started_;
  std::unordered_map<uint32_t, std::map<std::pair<int, profile::EventId>, uint64_t>> first_sources_;  // by thread, CPU
  std::vector<uint32_t> exited_;                // threads, in this drain
  std::map<int, uint64_t> throttled_since_ns_;  // by CPU
  uint64_t exec_ns_ = 0;                        // of the command, where timers run before it
  uint64_t own_timers_since_ns_ = 0;            // when the threads' own took over from the cgroup's
  uint64_t throttled_ns_ = 0;
  uint64_t samples_lost_ = 0;         // in the kernel
  uint64_t lost_without_record_ = 0;  // of those
  uint64_t side_band_lost_ = 0;
  bool may_have_duplicates_ = false;
  bool has_duplicates_ = false;
  bool has_slowed_ticks_ = false;
};

}  // namespace unspool::sources
