#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "profile/builder.h"
#include "sources/event.h"
#include "sources/probes/covered_time.h"

namespace unspool::collect {

// Pairs the entries and exits of traced functions by thread and sp, which holds through recursion and on fibers, or in
// Go by goroutine. A call whose exit never comes, as after a throw, stays open until its sp is used again or its thread
// has ended. Time for which the tracer holds a thread is no part of any call.
class CallTracker {
 public:
  // Unwinds an entry. Its sample is added to the profile when the call has ended, with labels that say how.
  using MakeSample = std::function<profile::Sample(sources::Event&)>;

  CallTracker(const profile::Trace& trace, profile::Builder& builder, MakeSample make_sample)
      : slower_than_ns_(trace.slower_than_ns),
        has_times_(trace.has_times),
        builder_(builder),
        make_sample_(std::move(make_sample)) {}

  // These take events in order of time.
  void take_hit(sources::Event& event);
  void take_switch(const sources::Event& event, sources::Switched switched);
  void take_hold(const sources::Event& event, const sources::Held& held);
  void take_loss();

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
  };

  struct Wait {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint64_t earlier_ns = 0;  // the sum of those before it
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

    Calls::iterator find(const sources::ProbeHit& hit);
  };

  struct Thread {
    uint32_t pid = 0;
    Task task;
    uint64_t goroutine = 0;  // of its last hit
    uint64_t last_hit_ns = 0;
    std::optional<sources::Held> waking;  // a hold that goes on until the thread is back on a CPU
    uint64_t left_cpu_ns = 0;             // 0 while it runs
    std::deque<Wait> waits;

    std::optional<uint64_t> waited_until(uint64_t time_ns) const;
  };

  static CallKey key_of(const sources::ProbeHit& hit);
  void enter(Task& task, sources::Event& event);
  void leave(Task& task, const Thread& thread, const sources::ProbeHit& hit, uint64_t end_ns);
  void end_hold(Thread& thread, const sources::Held& held, uint64_t end_ns);
  void abandon(uint32_t function, const OpenCall& call);
  size_t abandon_all(Task& task);

  profile::TracedFunction& totals_of(uint32_t function);

  const uint64_t slower_than_ns_;
  const bool has_times_;
  profile::Builder& builder_;
  MakeSample make_sample_;
  uint64_t call_count_ = 0;
  uint64_t routine_hold_ns_ = 0;
  uint64_t untimed_count_ = 0;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, std::unordered_map<uint64_t, Task>> goroutines_;  // by process and g
  std::vector<profile::TracedFunction> totals_;
};

}  // namespace unspool::collect
