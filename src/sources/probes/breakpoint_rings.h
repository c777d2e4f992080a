#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sources/event.h"
#include "sources/perf/perf_ring.h"

namespace unspool::sources::probes {

// What a breakpoint is for. It is shared by the events of all threads and CPUs.
struct BreakpointSite {
  enum class Copy : uint8_t {
    word,            // the return address
    held,            // the top of the stack: the thread waits, so the rest can be read from its memory
    burst,           // little enough that a thousand calls fit a ring buffer
    burst_and_full,  // a second breakpoint adds all that a record can take, for as long as its own ring buffer has room
  };

  uint64_t address = 0;
  std::vector<std::pair<uint32_t, uint32_t>> function_roles;
  Copy copy = Copy::word;
  bool is_inherited = false;
  bool signals = false;  // it sends its thread to the gate
  uint64_t set_ns = 0;
};

struct BreakpointHit {
  Event event;  // a sample, with its stack kept
  std::shared_ptr<const BreakpointSite> site;
  uint64_t source_id = 0;  // of the event that was opened, also if this one was inherited from it
  int cpu = 0;
};

// Hardware breakpoints as perf events, and the ring buffers that they write to. Errors throw Failure.
class BreakpointRings {
 public:
  BreakpointRings();

  // How many a thread can have. 0 if there are none, with errno set.
  static size_t count_breakpoints();

  uint32_t copy_size(BreakpointSite::Copy copy) const;

  // There is an event for each CPU. Empty if the thread has gone.
  std::vector<Descriptor> open(const std::shared_ptr<const BreakpointSite>& site, pid_t tid);
  static void stop_signals(const std::vector<Descriptor>& events);

  std::vector<int> descriptors() const;
  bool covers_online_cpus() const;

  // In order of time. Losses go to `events`.
  std::vector<BreakpointHit> drain(std::vector<Event>& events);

 private:
  struct Rings {
    std::unique_ptr<PerfRing> hits;
    std::unique_ptr<PerfRing> full_copies;
    std::deque<Event> unmatched;  // full copies whose hits are still to come
  };

  static void add_full_copy(Event& hit, std::deque<Event>& copies);

  uint32_t ring_size_ = 0;
  std::map<int, Rings> cpus_;
  std::unordered_map<uint64_t, std::shared_ptr<const BreakpointSite>> sites_;  // by event id
  size_t forget_at_ = 1024;
};

}  // namespace unspool::sources::probes
