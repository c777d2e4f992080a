#pragma once

// What a recording measured, and how. Sources fill this in; they know nothing else of a profile.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace unspool::profile {

using EventId = uint16_t;

enum class Unit : uint8_t { count, nanoseconds, bytes, text };  // only a label can be text

const char* name_of(Unit unit);

// What was measured. Weights of two events may be added only if one is CPU time and the other a wait.
struct Event {
  enum class Kind : uint8_t {
    other,
    cpu_time,
    wait,  // a sample starts at its time, and lasts for its weight
    call,  // a sample is one call, and its stack ends at the function's first instruction
  };

  std::string name;  // as perf spells it, if perf has it
  Kind kind = Kind::other;
  Unit unit = Unit::count;    // of weights
  uint64_t period = 1;        // the weight from one sample to the next; 0 if that varies
  uint32_t frequency_hz = 0;  // 0 unless it was sampled at a rate

  static Event cpu_time(std::string name, uint32_t frequency_hz);
  static Event off_cpu(uint32_t frequency_hz);
  static Event runnable(uint32_t frequency_hz);
  // A sample is the release of a futex, and weighs the time for which threads have waited since its last release.
  static Event waker(uint32_t frequency_hz);
  static Event calls(std::string name) { return {std::move(name), Kind::call}; }
  static Event crash();  // see profile/crashes.h

  bool is_wait() const { return kind == Kind::wait; }
  bool is_runnable() const;
  bool is_waker() const;
  bool is_crash() const;
  // Recorded beside the event that was asked for. A report shows it first only if there is no other.
  bool is_secondary() const { return is_wait() || is_waker() || is_crash(); }
  const char* sample_noun() const { return kind == Kind::call ? "call" : "sample"; }

  bool operator==(const Event&) const = default;
};

// The events of exactly this name, or else those that add a PMU, terms or modifiers to it.
std::vector<EventId> find_events(const std::vector<Event>& events, std::string_view name);

// All the calls of one function, with a sample or without.
struct TracedFunction {
  std::string name;
  uint64_t calls = 0;
  uint64_t returned = 0;           // the others were left by a throw or a longjmp, or had not ended
  uint64_t left_by_tail_call = 0;  // among those: their time lacks the callee's
  uint64_t total_ns = 0;
  uint64_t longest_ns = 0;
  std::map<uint32_t, uint64_t> histogram;  // of the calls that returned, by the buckets of profile/duration_buckets.h
};

// An integer that each traced call keeps as a label.
struct KeptValue {
  static constexpr uint8_t last_argument = 6;

  uint8_t argument = 0;  // from 1; 0 for the return value
  uint8_t bits = 64;     // of its register
  bool is_signed = true;
};

// What `unspool trace` knows beyond its samples.
struct Trace {
  uint64_t slower_than_ns = 0;  // quicker calls have no sample
  uint64_t overhead_ns = 0;     // that the probes add to a call, of which about half is within its measured time
  bool has_times = true;        // otherwise only entries were probed
  std::vector<TracedFunction> functions;
  std::vector<KeptValue> kept_values;  // only while it records
};

// The most bytes that the target's processes had together, between the last level's time and this one's.
struct MemoryLevel {
  uint64_t time_ns = 0;
  uint64_t blocks = 0;  // these two are of one moment
  uint64_t mappings = 0;
  uint64_t resident = 0;
};

// All the samples of one event.
struct EventTotal {
  Event event;
  uint64_t samples = 0;
  uint64_t weight = 0;
};

// When a store's agents were running. Bin 0 starts with the run, and a sample's time is the start of its bin. A window
// counts wholly in the bin in which it starts.
struct Coverage {
  struct Bin {
    uint64_t watched_ns = 0;  // `host_ns` over the mean number of hosts; 0 if no agent ran. CPU time over it is cores.
    uint64_t host_ns = 0;     // the sum over hosts. CPU time over this is cores in use on each.
  };

  uint64_t bin_ns = 0;
  std::vector<Bin> bins;
  uint32_t hosts = 0;  // those that have a sample. Others are not counted in the bins either.
};

struct Run {
  std::string target;  // the command line, or "pid N"
  std::string engine;
  std::vector<Event> events = {Event()};  // by EventId; never empty
  uint64_t start_unix_ns = 0;
  uint64_t lead_ns = 0;            // from then until sampling began: a store's time axis may start earlier
  uint64_t duration_ns = 0;        // from when sampling began
  uint64_t lost = 0;               // samples that the kernel or the recorder had to drop
  std::vector<std::string> notes;  // one sentence each, for the summary: what the profile lacks, and why
  std::optional<Trace> trace;
  std::optional<Coverage> coverage;                 // only from a store
  std::optional<Coverage> wait_coverage;            // the same bins, of the agents that recorded waits, if any did
  std::map<std::string, std::string> agent_labels;  // some that all of a store's samples have
  std::vector<MemoryLevel> memory;                  // of a heap profile; it only grows
  std::vector<EventTotal> recorded;  // only in a report, whose `events` are those that it shows: all that have samples

  const Event& main_event() const { return events.front(); }
  bool has_waits() const { return std::ranges::any_of(events, &Event::is_wait); }
  uint64_t sampled_from_unix_ns() const { return start_unix_ns + lead_ns; }
};

}  // namespace unspool::profile
