#pragma once

// How a perf.data tells that its call chains come from an unwinder, in ways that perf ignores.
//
// The event has `unwound_mark` in sample_regs_user, which means nothing once samples carry no registers. A chain's user
// part is the pc and then an address inside each call, which is what perf's own unwinder hands to its reports. One more
// PERF_CONTEXT_USER follows it for each unit of its Ending's number, so none follows a complete stack. Between
// frames, such markers tell that the next one is in doubt: their number is its method's place in `marked_methods`.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "unwind/outcome.h"

namespace unspool::sources {

constexpr uint64_t unwound_mark = 0x21'64'6e'75'6f'77'6e'75;  // "unwound!"

constexpr std::array marked_methods = {Method::chain, Method::frame_pointer, Method::code, Method::missing};

inline size_t method_markers(Method method) {
  return (std::ranges::find(marked_methods, method) - marked_methods.begin()) % marked_methods.size();
}

inline Method marked_method(size_t markers) {
  return markers < marked_methods.size() ? marked_methods[markers] : Method::frame_pointer;
}

inline size_t end_markers(Ending ending) { return static_cast<size_t>(ending); }

inline void count_end_marker(Ending& ending) {
  if (ending < Ending::not_recorded) ending = static_cast<Ending>(end_markers(ending) + 1);
}

}  // namespace unspool::sources
