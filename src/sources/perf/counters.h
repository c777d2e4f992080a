#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sources/engine.h"
#include "sources/perf/event_names.h"
#include "sources/perf/perf_record.h"
#include "sources/perf/perf_ring.h"
#include "support/file.h"

namespace unspool::sources {

// The events of -e, beside an engine's ticks: their settings, their descriptors and the weights of their samples.
class Counters {
 public:
  // Gets an event before it is enabled, and whether the kernel copies its stacks rather than a BPF program.
  using Connect = std::function<bool(const Descriptor&, bool is_copied)>;

  // They get the ids from `first_id` on.
  Counters(std::vector<NamedEvent> events, const Scope& scope, const SamplingOptions& options, bool with_bpf,
           profile::EventId first_id);

  bool empty() const { return counters_.empty(); }
  bool needs_sample_rings() const;

  // False if the target has gone or descriptors have run out. Throws Failure if the kernel refuses an event.
  bool open(int target, int cpu, unsigned long flags, const Connect& connect);
  void enable_later_ones_at_once();
  void close(int cpu);
  void stop() const;

  // The settings of the event that a record in a ring of samples is of. Null if it is none of these.
  const perf_event_attr* source_of(const Region& record) const;

  // Nothing for a sample of any other event. Those of one thread on one CPU must come in order.
  std::optional<Weight> weigh(const ParsedRecord& record);
  void forget_thread(uint32_t tid) { last_counts_.erase(tid); }

  std::vector<Weight> counted() const;
  uint64_t lost() const;

  // `running_ns` is that of an event that needs no counter.
  void describe(profile::Run& run, uint64_t running_ns) const;

 private:
  struct Counter {
    std::string name;
    perf_event_attr attributes = {};
    bool is_copied = false;
    bool lacks_kernel = false;  // against the user's wish
    uint64_t closed_count = 0;
    uint64_t sampled = 0;                   // the sum of its weights
    std::multimap<int, Descriptor> opened;  // by CPU

    EventCounts read() const;
  };

  std::vector<Counter> counters_;
  const profile::EventId first_id_;
  std::unordered_map<uint64_t, size_t> by_source_;
  std::unordered_map<uint32_t, std::unordered_map<uint64_t, uint64_t>> last_counts_;  // by thread, then source
};

}  // namespace unspool::sources
