#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sources/bpf/bpf_object.h"
#include "sources/bpf/bpf_ring.h"
#include "sources/bpf/messages.h"
#include "sources/bpf/tick_assembler.h"
#include "sources/engine.h"
#include "sources/perf/perf_record.h"
#include "support/file.h"

struct bpf_link;

namespace unspool::sources {

// The BPF program that copies stacks at the ticks of perf events, and its ring buffers.
class BpfCopier {
 public:
  // A sample owns its stack copy. Also for the events that go with samples of waits.
  using TakeSample = std::function<void(ParsedRecord, int cpu)>;

  // Throws Failure, with the capability or the kernel that it needs. With a tracer's map of CallCounts, it samples only
  // within calls.
  BpfCopier(const std::vector<int>& cpus, const SamplingOptions& options,
            std::optional<int> call_counts = std::nullopt);
  // One that copies only the stack of a crash, in these processes and in those that they start. It needs no perf event.
  explicit BpfCopier(std::span<const pid_t> processes);
  BpfCopier(const BpfCopier&) = delete;
  BpfCopier& operator=(const BpfCopier&) = delete;

  void add_cpu(int cpu);
  bool attach(const Descriptor& event) const;
  bool attach_to_switches(const Descriptor& event) const;  // with `off_cpu`, outside a trace
  void stop();  // once its events are off; the next drain also gives the waits that are under way
  void copy_at_ticks(pid_t pid, const TickLayout& layout) const { publish_tick_layout(object_, pid, layout); }
  int descriptor() const { return poller_.get(); }
  void drain(const TakeSample& take);
  uint64_t lost() const;
  bool has_thinned() const { return has_thinned_; }

 private:
  // Puts one CPU's messages together into samples.
  struct Assembler {
    Assembler(BpfCopier& copier, int number) : owner(copier), cpu(number), ring(copier.ring_size_, sizeof(Stash)) {}

    BpfCopier& owner;
    int cpu;
    BpfRing ring;
    std::optional<ParsedRecord> sample;
    uint8_t kind = sample_of_event;
    std::unique_ptr<uint8_t[]> bytes;  // which the sample takes
    size_t used = 0;
    size_t capacity = 0;
    std::vector<Region> parts;  // without their data yet
    TickAssembler tick;

    void take(const void* message, size_t size);
    void take_stash(const Stash& stash);
    void add_page(const PageMessage& page);
    void reserve(size_t size);
    void append(const uint8_t* data, size_t size);
    void finish();
  };

  void start(const std::vector<int>& cpus);

  const uint32_t ring_size_;
  BpfObject object_;
  std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> tracepoints_;
  bool has_stashes_left_ = false;
  Descriptor poller_;  // poll() on a ring itself would end at any message, and not only at a wake-up
  std::deque<Assembler> assemblers_;
  const TakeSample* take_ = nullptr;  // during a drain
  bool has_thinned_ = false;
};

// The compiled program, which the build embeds.
std::span<const uint8_t> bpf_object_bytes();

}  // namespace unspool::sources
