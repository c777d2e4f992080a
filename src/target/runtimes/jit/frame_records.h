#pragma once

// Most generated code keeps frame pointers, but not at every instruction, and some not at all.

#include <cstdint>

#include "target/remote_code.h"
#include "target/stack.h"

namespace unspool::target::jit {

// For an instruction before the end of an x86-64 prologue that sets up a frame record. A JIT compiler's epilogues and
// unaligned calls often defeat following the code.
bool find_row_in_prologue(const Region& code, uint64_t address, Row& row);

// Marks the place where the frame pointer has led from generated code past a native function whose record it was.
void mark_skipped_callers(RemoteCode& code, Stack& stack);

}  // namespace unspool::target::jit
