#pragma once

#include <cstdint>

#include "unwind/tables/frame_section.h"
#include "unwind/tables/row.h"

namespace unspool {

// The row of `fde` that holds at `pc`. It needs no memory for remembered states, however they nest. Its
// arguments_size, which outlives a restore_state, is not to be relied on.
TableError find_row(const FrameSection& section, const Fde& fde, uint64_t pc, Row& row);

}  // namespace unspool
