#pragma once

// How a perf.data tells that its call chains come from an unwinder, in ways that perf ignores.
//
// The event has `unwound_mark` in sample_regs_user, which means nothing once samples carry no registers. A chain's user
// part is the pc and then an address inside each call, which is what perf's own unwinder hands to its reports. One more
// PERF_CONTEXT_USER follows it for each unit of its Ending's number, so none follows a complete stack.

#include <cstddef>
#include <cstdint>

#include "unwind/outcome.h"

namespace unspool::sources {

constexpr uint64_t unwound_mark = 0x21'64'6e'75'6f'77'6e'75;  // "unwound!"

inline size_t end_markers(Ending ending) { return static_cast<size_t>(ending); }

inline void count_end_marker(Ending& ending) {
  if (ending < Ending::not_recorded) ending = static_cast<Ending>(end_markers(ending) + 1);
}

}  // namespace unspool::sources
