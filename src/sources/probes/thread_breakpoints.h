#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "sources/probes/breakpoint_rings.h"
#include "sources/probes/prober.h"

namespace unspool::sources::probes {

struct AwaitedCall {
  uint64_t sp = 0;
  uint64_t return_address = 0;
  uint32_t function = 0;
  bool is_watched = false;  // its return cannot have been missed, so a later one is not another function's
  uint64_t goroutine = 0;
};

// One thread's open calls whose ends are to be seen at their return addresses, of which only a few can have a
// breakpoint at once.
class AwaitedReturns {
 public:
  void begin(const AwaitedCall& call);

  // Ends the calls with this sp and return address, and gives them. There are several after a jump from one traced
  // function to another.
  std::vector<AwaitedCall> end(uint64_t sp, uint64_t return_address);

  void forget(uint64_t return_address);

  // Those that the thread is likely to reach first.
  std::vector<uint64_t> next_addresses(size_t count) const;

 private:
  void set_aside_below(uint64_t sp);

  std::vector<AwaitedCall> calls_;      // innermost last
  std::vector<AwaitedCall> set_aside_;  // left by a throw, or on another fiber
};

using SitePointer = std::shared_ptr<const BreakpointSite>;

// The breakpoints that one thread has not inherited: at return addresses and, if it can be held, all others too.
class ThreadBreakpoints {
 public:
  ThreadBreakpoints(pid_t tid, BreakpointRings& rings, const FindCallSite& find_call_site)
      : tid_(tid), rings_(rings), find_call_site_(find_call_site) {}

  // These throw Failure. `room` is the number of breakpoints that return addresses may take.
  void set_sites(const std::vector<SitePointer>& sites);
  void update_returns(size_t room, bool signals);

  // Appends the events that a hit stands for. If the thread `waits`, its memory is still as it was.
  void take_hit(BreakpointHit& hit, bool waits, std::vector<Event>& events);

  struct Signals {
    uint64_t last_ns = 0;
    uint32_t roles = 0;
    uint32_t count = 0;
  };

  // The hits that have sent it to the gate since the last call.
  Signals take_signals() { return std::exchange(signals_, {}); }

  void set_stack_top(uint64_t top) { stack_top_ = top; }
  bool has_come_to_gate() const { return stack_top_ != 0; }

 private:
  struct Breakpoint {
    SitePointer site;
    std::vector<Descriptor> events;
    uint64_t used_ns = 0;     // these two are for a return address
    uint32_t stray_hits = 0;  // since then
  };

  void update_calls(std::span<const uint64_t> needed, size_t room, bool signals);
  void take_call(const BreakpointHit& hit, uint64_t sp);
  void count_signal(const BreakpointHit& hit);
  void take_return(const BreakpointHit& hit, bool waits, std::vector<Event>& events);
  void read_rest_of_stack(Sampled& sample) const;

  const pid_t tid_;
  BreakpointRings& rings_;
  const FindCallSite& find_call_site_;
  std::map<uint64_t, Breakpoint> sites_;
  std::map<uint64_t, Breakpoint> returns_;
  std::map<uint64_t, Breakpoint> calls_;     // by those return addresses, where there is room; see role_call_site
  std::map<uint64_t, uint64_t> call_sites_;  // by return address, if its call needs a breakpoint
  std::set<std::pair<uint64_t, uint32_t>> sought_calls_;  // return addresses and functions
  AwaitedReturns awaited_;
  Signals signals_;
  uint64_t stack_top_ = 0;
  bool blocks_signal_ = false;
};

}  // namespace unspool::sources::probes
