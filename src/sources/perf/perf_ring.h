#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "unwind/bytes/region.h"

namespace unspool::sources {

// perf_event_open(2). On failure errno says why.
Descriptor open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, unsigned long flags = 0);

// A list such as "0-3,6,8-11". The result ascends.
std::vector<int> parse_cpu_list(std::string_view list);
std::vector<int> online_cpus();

// The settings that all our events share, for a software event that counts nothing.
perf_event_attr dummy_event_attributes();

// What read() gives for an event that we sample with.
struct EventCounts {
  uint64_t count = 0;
  uint64_t running_ns = 0;
  uint64_t lost = 0;  // from Linux 6.0 on

  EventCounts& operator+=(const EventCounts& other) {
    return *this = {count + other.count, running_ns + other.running_ns, lost + other.lost};
  }
};

EventCounts read_counts(const Descriptor& event);

// One CPU's ring buffer. It belongs to an idle event of our own, so it outlives any thread that writes to it.
class PerfRing {
 public:
  // `size` is a power of two. poll() wakes once `wake_at` bytes are waiting. Null on failure, with errno set.
  static std::unique_ptr<PerfRing> create(int cpu, uint64_t size, uint32_t wake_at);
  ~PerfRing();

  int descriptor() const { return owner_.get(); }

  // Sends an event's records here. The event must be of the same CPU.
  bool attach(const Descriptor& event) const;

  // A record is valid only during its call.
  void drain(const std::function<void(const Region&)>& take);

  // One thread's pass over the records that are there now. Several threads may make theirs at once, and none waits for
  // another: each copies a record, and then claims it. If the claim fails, another has it and the copy may be damaged.
  class Reader {
   public:
    // `buffer` is for a record that wraps around the end of the ring.
    Reader(PerfRing& ring, std::vector<uint8_t>& buffer);

    Region peek();  // empty at the end
    bool claim();
    uint64_t waiting_bytes() const { return head_ - std::min(head_, tail_); }

   private:
    PerfRing& ring_;
    std::vector<uint8_t>& buffer_;
    const uint64_t head_;
    uint64_t tail_ = 0;
    uint64_t size_ = 0;  // of the record at the tail
  };

  uint64_t size() const { return data_.size; }

 private:
  PerfRing(Descriptor owner, void* mapping, uint64_t size);

  Descriptor owner_;
  perf_event_mmap_page* control_;
  Region data_;
  std::vector<uint8_t> wrapped_;
};

// A flood of samples may overflow its own ring, but cannot push out the record of a mapping, without which later stacks
// would be wrong.
struct CpuRings {
  int cpu = 0;
  std::unique_ptr<PerfRing> side_band;
  std::unique_ptr<PerfRing> samples;  // null if it was not asked for
};

// The sample rings hold at least a tenth of a second, if that is allowed. Throws Failure with the cure.
std::vector<CpuRings> create_cpu_rings(const std::vector<int>& cpus, uint32_t frequency_hz, bool for_samples);

}  // namespace unspool::sources
