#pragma once

#include <cstdint>

namespace unspool::target::hotspot {

// Samples that are unwound together. What has been read of the process is checked once for them all.
struct Batch {
  uint64_t time_ns = 0;       // after all its samples, and before all its reads
  bool has_unloaded = false;  // classes have just been unloaded, so memory may have been used twice meanwhile
  bool is_quiet = false;      // it is known that no class has been unloaded for a second
  bool has_ended = false;     // the process has, so nothing changes any more

  // Whether what was last seen at that time may have run in this batch, even if it has gone since.
  bool follows_soon(uint64_t seen_ns) const { return time_ns - seen_ns <= 500'000'000; }
};

}  // namespace unspool::target::hotspot
