#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace unspool::sources::probes {

struct AwaitedCall {
  uint64_t sp = 0;
  uint64_t return_address = 0;
  uint32_t function = 0;
  bool is_watched = false;  // its return cannot have been missed, so a later one is not another function's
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

}  // namespace unspool::sources::probes
