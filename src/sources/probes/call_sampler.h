#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "sources/bpf/bpf_copier.h"
#include "sources/engine.h"
#include "sources/perf/perf_attributes.h"
#include "sources/perf/perf_ring.h"

namespace unspool::sources::probes {

// Samples what threads do within traced calls. If it cannot, the trace goes on without, and a note says why. Its losses
// are no events, since they do not disturb the pairing of calls.
class CallSampler {
 public:
  // With a frequency of 0 it does nothing.
  CallSampler(Scope scope, uint32_t frequency_hz) : scope_(std::move(scope)), frequency_hz_(frequency_hz) {}

  // With Prober::call_counts(), a BPF program copies the stack at each tick and wait within a call. Without, the kernel
  // copies its top at every tick.
  void prepare(std::optional<int> call_counts);

  // To all their threads, and to those that they start.
  void attach(std::span<const pid_t> processes);

  void forget_thread(uint32_t tid) { first_sources_.erase(tid); }
  void copy_at_ticks(pid_t pid, const TickLayout& layout) const {
    if (copier_) copier_->copy_at_ticks(pid, layout);
  }
  std::vector<int> descriptors() const;
  void drain(std::vector<Event>& events);
  void stop() { events_.clear(); }

  // Adds its events and notes.
  void describe(profile::Run& run) const;

 private:
  bool is_on() const { return copier_ || !rings_.empty(); }
  void give_up(const std::string& reason);
  void create_rings();
  void attach_to_thread(pid_t tid);
  void open(const perf_event_attr& attributes, pid_t tid, int cpu);
  void take(ParsedRecord record, int cpu, std::vector<Event>& events);

  const Scope scope_;
  const uint32_t frequency_hz_;
  PerfAttributes attributes_ = {};
  std::optional<BpfCopier> copier_;
  std::map<int, std::unique_ptr<PerfRing>> rings_;  // by CPU, without a copier
  std::vector<Descriptor> events_;
  std::unordered_set<uint64_t> switch_sources_;
  std::unordered_map<uint32_t, std::map<int, uint64_t>> first_sources_;  // of ticks, by thread and then CPU
  std::string refusal_;
  uint64_t lost_ = 0;  // by the rings
};

}  // namespace unspool::sources::probes
