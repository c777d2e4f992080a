#pragma once

// The .eh_frame tables that the program has registered for the code that it generates. The program says when one goes,
// so their rules are cached like those of permanent code, and erased then.

#include <cstdint>

#include "unwind/tables/frame_section.h"

namespace unspool::library {

// The table ends with a zero length. Returns 0 or an error number, and then nothing of it is registered.
int register_table(uint64_t table);

void unregister_table(uint64_t table);

bool is_registered_code(uint64_t address);

// `section` gets as much of the table as the FDE needs.
TableError find_registered_fde(uint64_t address, FrameSection& section, Fde& fde);

}  // namespace unspool::library
