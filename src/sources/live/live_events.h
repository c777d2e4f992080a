#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sources/engine.h"
#include "sources/live/anonymous_code.h"
#include "sources/live/process_tracker.h"
#include "sources/live/tick_layouts.h"
#include "sources/perf/sample_repair.h"
#include "support/clock.h"
#include "target/module_store.h"

namespace unspool::sources {

// Makes what engines drain fit for the collector: in order of time, repaired, and with the mapped files opened.
// Each call returns the events that are due, which last until the next call.
class LiveEvents {
 public:
  // A command may have the sampler preloaded, whose wrappers are no part of the program's stacks.
  explicit LiveEvents(const Scope& scope, CopyAtTicks copy_at_ticks = {}, bool hides_sampler = false)
      : may_miss_execs_(scope.kind == Scope::Kind::cgroup),
        hides_sampler_(hides_sampler),
        layouts_(std::move(copy_at_ticks)) {}

  // No event from before `complete_until` is still to come. Events are held until they make a batch.
  std::span<Event> add(std::vector<Event> events, uint64_t complete_until);
  // All that are complete, however few.
  std::span<Event> catch_up();
  std::span<Event> finish();

  // What the collector lacks of the process of a sample that no engine gave. Only after a catch_up().
  std::span<Event> describe_for(const Event& sample);

  // Whether the next samples are likely to need memory or files that will soon be gone.
  bool needs_low_latency() const { return !new_code_ns_.empty() || v8_sample_ns_ + second > complete_until_; }

  target::ModuleStore& modules() { return modules_; }

 private:
  void open_file(Event& event);
  bool ends_at_new_page(const Event& event, const Sampled& sample);
  void pass(Event& event);
  void pass_missing(const Event& event);
  void repair(Event& event);

  const bool may_miss_execs_;  // a live process can leave a cgroup and come back
  const bool hides_sampler_;
  TickLayouts layouts_;
  target::ModuleStore modules_;
  ProcessTracker processes_;
  AnonymousCode anonymous_code_{modules_};
  SampleRepair repair_;
  std::vector<Event> held_;
  std::vector<Event> due_;
  uint64_t held_bytes_ = 0;
  uint64_t complete_until_ = 0;
  uint64_t released_until_ = 0;
  uint64_t v8_sample_ns_ = 0;                           // of the last
  std::unordered_map<uint32_t, uint64_t> copy_ends_;    // by thread: where its last short copy stopped
  std::unordered_map<uint32_t, uint64_t> new_code_ns_;  // by process: when it last mapped generated code, if lately
};

}  // namespace unspool::sources
