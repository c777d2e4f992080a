#pragma once

#include <cstdint>

#include "unwind/bytes/region.h"

namespace unspool {

// The traits that AArch64 and RISC-V share: a call leaves its return address in a link register, and Linux gives both
// the same system call numbers. unwind/arch/x86_64/traits.h describes each member. `Arch` adds two more:
//   previous_instruction(code, address)       where the instruction that ends at `address` starts
//   makes_system_call(code, address, number)  whether the instructions there load that number and make the call
template <class Arch>
struct LinkRegisterTraits {
  static constexpr unsigned register_count = 33;
  static constexpr uint8_t pc = 32;  // RISC-V's DWARF gives it no number, and no table uses this one for an address
  static constexpr int32_t call_push_size = 0;
  static constexpr int32_t stack_alignment = 16;
  static constexpr uint64_t red_zone = 0;
  static constexpr uint16_t signal_context_offset = 128;

  static bool is_signal_return(const Region& code, uint64_t address, bool interrupted);
  static bool is_thread_root(const Region& code, uint64_t address);
  static bool follows_clone(const Region& code, uint64_t address);

 private:
  LinkRegisterTraits() = default;
  friend Arch;
};

}  // namespace unspool
