#pragma once

// Short runs of instructions that can be recognised without knowing the frame.

#include <cstdint>

#include "arch/instruction.h"
#include "base/region.h"

namespace unspool::flow {

// A PLT has one entry in the table for all its stubs, so only the code tells that a jump into it is a tail call.
template <class Arch>
bool is_plt_stub(const Region& code, uint64_t address) {
  Instruction instruction;
  for (int count = 0; count < 3 && Arch::decode(code, address, instruction); ++count, address += instruction.length) {
    if (instruction.flow != Flow::next || instruction.clobbered != 0)
      return instruction.flow == Flow::jump_through_slot;
    if (instruction.operation_count > 0 && instruction.operations[0].base != no_register) break;
  }
  return false;
}

// Whether `address` holds a branch that, if not taken, leads straight to a switch's jump.
template <class Arch>
bool guards_jump_table(const Region& code, uint64_t address) {
  Instruction instruction;
  if (!Arch::decode(code, address, instruction) || !instruction.is_branch()) return false;
  for (int count = 0; count < 8 && Arch::decode(code, address += instruction.length, instruction); ++count) {
    if (instruction.flow != Flow::next) return instruction.flow == Flow::jump_table;
  }
  return false;
}

}  // namespace unspool::flow
