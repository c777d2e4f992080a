#pragma once

#include <cstdint>

#include "unwind/arch/instruction.h"
#include "unwind/arch/riscv64/traits.h"

namespace unspool {

// A second register that a call may leave its return address in.
template <class Arch>
inline constexpr uint8_t alternate_link = no_register;

// t0, for the routines that save a prologue's registers.
template <>
inline constexpr uint8_t alternate_link<RiscV64> = 5;

}  // namespace unspool
