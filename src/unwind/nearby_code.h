#pragma once

// What the instructions around a pc tell, where calls use a link register. There a frame that is taken for none still
// gives a plausible caller, since the register holds some return address, so the stack cannot show the mistake.

#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool {

// Whether it loads or stores the link register on the stack.
template <class Arch>
bool moves_link(const Instruction& instruction, Operation::Kind kind) {
  for (const Operation& operation : instruction.effects()) {
    if (operation.kind == kind && operation.reg == Arch::return_column && operation.base == Arch::sp) return true;
  }
  return false;
}

// Whether the code that runs straight through `pc` shows that a frame is set up there. If not, one still may be.
template <class Arch>
bool is_inside_frame(const Region& code, uint64_t pc);

template <class Arch>
bool has_just_lowered_sp(const Region& code, uint64_t pc);

// Whether the instructions just before `pc` have begun to take a frame down.
template <class Arch>
bool is_in_epilogue(const Region& code, uint64_t pc);

// Where the stub starts that `pc` is in, if that follows a call and is one instruction and a jump; or 0.
template <class Arch>
uint64_t start_of_jump_stub(const Region& code, uint64_t pc);

// The address of the call that the code from `pc` runs straight into, or 0.
template <class Arch>
uint64_t next_call(const Region& code, uint64_t pc);

}  // namespace unspool
