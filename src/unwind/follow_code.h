#pragma once

// Unwinding from the code itself: follow the instructions from the pc to a return, and see where they take the return
// address and the saved registers from.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/tables/row.h"

namespace unspool {

enum class Confidence : uint8_t {
  none,
  weak,     // ends at an indirect jump that does not look like a tail call
  guessed,  // assumes that the code after an indirect jump is one of its targets
  likely,   // assumes that calls return, or that an indirect jump is a tail call
  certain,  // assumes nothing
};

struct FollowLimits {
  uint16_t instructions;
  uint8_t paths;
  bool only_certain;
};

constexpr FollowLimits thorough_search = {16384, 48, false};

// Fills `row` unless the result is none. Of the frame's sp only the alignment is used: it tells a call that returns
// from one that runs into the next function.
template <class Arch>
Confidence follow_code(const Region& code, const Frame& frame, FollowLimits limits, Row& row,
                       FollowerSpace<Arch>& space);

template <class Arch>
Confidence follow_code(const Region& code, const Frame& frame, FollowLimits limits, Row& row) {
  FollowerSpace<Arch> space;
  return follow_code<Arch>(code, frame, limits, row, space);
}

// Whether `address` is in the few instructions at a program's entry point, which nothing called.
template <class Arch>
bool is_in_entry_stub(const Region& code, uint64_t entry, uint64_t address);

}  // namespace unspool
