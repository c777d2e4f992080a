#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collect/call_values.h"
#include "collect/pending_samples.h"
#include "collect/wait_history.h"
#include "profile/builder.h"
#include "sources/event.h"
#include "sources/probes/covered_time.h"

namespace unspool::collect {

// Pairs the entries and exits of traced functions by thread and sp, which holds through recursion and on fibers, or in
// Go by goroutine. A call whose exit never comes, as after a throw, stays open until its sp is used again or its thread
// has ended. Time for which the tracer holds a thread is no part of any call. A slow call takes the ticks and waits
// that were sampled while it ran.
class CallTracker {
 public:
  // The run is a trace. An entry's sample is added to the profile when the call has ended, with labels that say how.
  CallTracker(const profile::Run& run, profile::Builder& builder, const MakeSample& make_sample);

  // These take events in order of time.
  void take_hit(sources::Event& event);
  void take_sample(sources::Event& event);  // a tick, or a thread that leaves its CPU
  void take_switch(const sources::Event& event, sources::Switched switched);
  void take_hold(const sources::Event& event, const sources::Held& held);
  void take_loss();

  // Before mappings or threads change, and now and then to free the stack copies.
  void unwind_samples() { samples_.unwind(); }

  void end_thread(uint32_t tid);
  void end_program(uint32_t pid);
  void finish();

  void add_totals_to(std::vector<profile::TracedFunction>& functions) const;

  // What routine holds have added to a call, on average.
  uint64_t mean_hold_ns() const { return call_count_ > 0 ? routine_hold_ns_ / call_count_ : 0; }

  // The calls that have no time because events were lost while they were open.
  uint64_t untimed_count() const { return untimed_count_; }

 private:
  struct OpenCall {
    uint64_t start_ns = 0;
    uint64_t sp = 0;
    uint64_t return_address = 0;
    uint64_t held_ns = 0;     // its task's, at the start
    uint64_t covered_ns = 0;  // likewise
    bool continues = false;
    bool has_jumped = false;
    std::optional<profile::Sample> sample;
    std::unique_ptr<sources::Event> entry;  // until it is known whether the call is slow
    std::optional<CallValues> values;
  };

  using CallKey = std::pair<uint64_t, uint32_t>;  // the part of sp that a call keeps, and the function
  using Calls = std::multimap<CallKey, OpenCall>;

  // Whose calls nest: a thread or a goroutine.
  struct Task {
    Calls calls;                              // of equal keys, the innermost is last
    std::map<uint32_t, CoveredTime> covered;  // by function, on a clock that stands while the task is held
    std::optional<CallKey> restarts;          // its last hit was a jump to an entry, by a call that is not open there
    uint64_t registers_hash = 0;              // of its last hit
    uint64_t held_ns = 0;
    uint64_t open_since_ns = 0;  // when it last had no call

    Calls::iterator find(const sources::ProbeHit& hit);
  };

  struct Thread {
    uint32_t pid = 0;
    uint32_t tid = 0;
    Task task;
    uint64_t goroutine = 0;  // of its last hit
    uint64_t last_hit_ns = 0;
    std::optional<sources::Held> waking;  // a hold that goes on until the thread is back on a CPU
    uint64_t left_cpu_ns = 0;             // 0 while it runs
    bool is_preempted = false;
    std::unique_ptr<sources::Event> leaving;  // the sample taken as it left its CPU
    uint64_t sampled_goroutine = 0;           // of its last sample
    uint64_t sampled_ns = 0;
    WaitHistory waits;
  };

  static CallKey key_of(const sources::ProbeHit& hit);
  void enter(Task& task, sources::Event& event);
  void leave(Task& task, const Thread& thread, const sources::ProbeHit& hit, uint64_t end_ns);
  void add_call(const OpenCall& call, const Thread& thread, const sources::ProbeHit& exit, uint64_t end_ns,
                uint64_t duration_ns);
  std::optional<sources::OpenCalls> find_open_calls(const sources::Event& sample, const Thread& thread) const;
  void add_pending(sources::Event& sample, profile::EventId event, uint64_t weight);
  void end_hold(Thread& thread, const sources::Held& held, uint64_t end_ns);
  void abandon(uint32_t function, const OpenCall& call);
  size_t abandon_all(Task& task);

  profile::TracedFunction& totals_of(uint32_t function);

  const uint64_t slower_than_ns_;
  const bool has_times_;
  const std::vector<profile::KeptValue> kept_values_;
  std::optional<profile::EventId> tick_event_;
  std::optional<profile::EventId> wait_event_;
  uint64_t tick_period_ns_ = 0;
  profile::Builder& builder_;
  MakeSample make_sample_;
  PendingSamples samples_;
  uint64_t slow_count_ = 0;
  uint64_t call_count_ = 0;
  uint64_t routine_hold_ns_ = 0;
  uint64_t untimed_count_ = 0;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, std::unordered_map<uint64_t, Task>> goroutines_;  // by process and g
  std::vector<profile::TracedFunction> totals_;
};

}  // namespace unspool::collect
