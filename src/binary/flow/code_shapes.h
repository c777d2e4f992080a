#pragma once

// Short runs of instructions that can be recognised without knowing the frame.

#include <cstdint>
#include <optional>

#include "unwind/arch/instruction.h"
#include "unwind/arch/registers.h"
#include "unwind/bytes/region.h"

namespace unspool::flow {

template <class Arch>
uint64_t skip_padding(const Region& code, uint64_t address) {
  while (const unsigned length = Arch::padding_length(code, address)) address += length;
  return address;
}

// The first address from `address` on, up to `end`, that holds more than padding, traps or zeros.
template <class Arch>
uint64_t skip_filler(const Region& code, uint64_t address, uint64_t end) {
  while (address < end) {
    Instruction instruction;
    unsigned length = Arch::padding_length(code, address);
    if (length == 0 && Arch::decode(code, address, instruction) && instruction.flow == Flow::trap)
      length = instruction.length;
    // Wider instructions of zeros are traps already, and others may begin with a zero.
    if (length == 0 && Arch::instruction_alignment == 1 && code.matches(address, "\0")) length = 1;
    if (length == 0) return address;
    address += length;
  }
  return end;
}

// A PLT has one entry in the table for all its stubs, so only the code tells that a jump into it is a tail call.
template <class Arch>
bool is_plt_stub(const Region& code, uint64_t address) {
  constexpr int longest = has_link_register<Arch> ? 6 : 3;  // the slot's address may take several instructions
  uint32_t addresses = 0;                                   // the registers that hold parts of it
  Instruction instruction;
  for (int count = 0; count < longest && Arch::decode(code, address, instruction); ++count) {
    if (instruction.flow != Flow::next || instruction.clobbered != 0)
      return instruction.flow == Flow::jump_through_slot;
    const uint8_t base = instruction.operation_count > 0 ? instruction.operations[0].base : no_register;
    if (base != no_register && (addresses >> base & 1) == 0) break;
    addresses |= instruction.written();
    address += instruction.length;
  }
  return false;
}

// To get round a processor's erratum, a linker may move an instruction to a veneer, and jump there and back. If `jump`,
// which is at `address`, has that shape, this gives the instruction that it stands for.
template <class Arch>
std::optional<Instruction> moved_instruction(const Region& code, uint64_t address, const Instruction& jump) {
  Instruction moved;
  Instruction back;
  const bool fits = Arch::decode(code, jump.target, moved) && moved.flow == Flow::next && moved.length == jump.length &&
                    Arch::decode(code, jump.target + moved.length, back) && back.flow == Flow::jump &&
                    back.target == address + jump.length;
  return fits ? std::optional(moved) : std::nullopt;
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
