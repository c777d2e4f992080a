// This file is compiled once for each architecture with a link register, which UNSPOOL_ARCH names.
//
// How libc starts a thread where calls use a link register: a system call, a test of its result, and on the new
// thread's side an indirect call that is followed by the system call `exit`.

#include "unwind/arch/link_register.h"

#include "unwind/arch/architectures.h"

namespace unspool {
namespace {

constexpr uint32_t exit_number = 93;
constexpr uint32_t rt_sigreturn_number = 139;

template <class Arch>
bool ends_thread(const Region& code, uint64_t address) {
  return Arch::makes_system_call(code, address, exit_number) && Arch::follows_call(code, address);
}

// Whether the code at `address` runs straight into that indirect call.
template <class Arch>
bool runs_into_thread_function(const Region& code, uint64_t address) {
  constexpr int longest = 6;
  Instruction instruction;
  for (int count = 0; count < longest && Arch::decode(code, address, instruction); ++count) {
    address += instruction.length;
    if (instruction.flow != Flow::next)
      return instruction.flow == Flow::call_indirect && ends_thread<Arch>(code, address);
  }
  return false;
}

}  // namespace

template <class Arch>
bool LinkRegisterTraits<Arch>::is_signal_return(const Region& code, uint64_t address, bool interrupted) {
  return Arch::makes_system_call(code, address, rt_sigreturn_number) ||
         (interrupted && Arch::makes_system_call(code, address - 4, rt_sigreturn_number));
}

template <class Arch>
bool LinkRegisterTraits<Arch>::is_thread_root(const Region& code, uint64_t address) {
  return ends_thread<Arch>(code, address) || ends_thread<Arch>(code, address - 4) ||
         runs_into_thread_function<Arch>(code, address);
}

template <class Arch>
bool LinkRegisterTraits<Arch>::follows_clone(const Region& code, uint64_t address) {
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

template struct LinkRegisterTraits<UNSPOOL_ARCH>;

}  // namespace unspool
