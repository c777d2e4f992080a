#pragma once

// How libc starts a thread where calls use a link register: a system call, a test of its result, and on the new
// thread's side an indirect call that is followed by the system call `exit`.

#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/bytes/region.h"

namespace unspool {

// Whether the code at `address` runs straight into that indirect call.
template <class Arch>
bool runs_into_thread_function(const Region& code, uint64_t address) {
  constexpr int longest = 6;
  Instruction instruction;
  for (int count = 0; count < longest && Arch::decode(code, address, instruction); ++count) {
    address += instruction.length;
    if (instruction.flow != Flow::next)
      return instruction.flow == Flow::call_indirect && Arch::ends_thread(code, address);
  }
  return false;
}

template <class Arch>
bool is_linked_thread_root(const Region& code, uint64_t address) {
  return Arch::ends_thread(code, address) || Arch::ends_thread(code, address - 4) ||
         runs_into_thread_function<Arch>(code, address);
}

template <class Arch>
bool follows_linked_clone(const Region& code, uint64_t address) {
  constexpr int longest_test = 3;
  Instruction instruction;
  uint64_t at = address;
  for (int count = 0; Arch::decode(code, at = Arch::previous_instruction(code, at), instruction); ++count) {
    if (instruction.flow == Flow::system_call) break;
    if (count == longest_test || (instruction.flow != Flow::next && !instruction.is_branch())) return false;
  }
  if (!Arch::decode(code, at, instruction)) return false;
  for (int count = 0; count <= longest_test && Arch::decode(code, at += instruction.length, instruction); ++count) {
    if (instruction.flow == Flow::next) continue;
    if (!instruction.is_branch()) break;
    if (runs_into_thread_function<Arch>(code, instruction.target)) return true;
  }
  return runs_into_thread_function<Arch>(code, at + instruction.length);
}

}  // namespace unspool
