#pragma once

#include <cstdint>

#include "unwind/arch/instruction.h"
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

}  // namespace unspool::flow
