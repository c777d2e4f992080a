#pragma once

// Unwinding code from which no return can be reached, where calls use a link register: go back to the instruction that
// saved it, and run the prologue around that.

#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/interfaces.h"
#include "unwind/tables/row.h"

namespace unspool {

// `link` is the link register of an interrupted frame, or 0. The row has its CFA on fp only if the prologue has set up
// a frame record. It is a guess: the code before the pc may be another function's.
template <class Arch>
bool row_from_prologue(const Region& code, const Frame& frame, uint64_t link, Row& row, FollowerSpace<Arch>& space);

// Whether the instructions just before `pc` saved the link register, so that it still holds the return address.
template <class Arch>
bool has_just_saved_link(const Region& code, uint64_t pc);

}  // namespace unspool
