#pragma once

#include <cstdint>
#include <string>

#include "unwind/bytes/region.h"

namespace unspool::check {

// The instruction at `address`, or "(bad)" if the bytes there are none that we can show. x86-64's is in AT&T syntax.
// Any other is its word in hex, then what it does to the general registers, the stack and the flow of control.
std::string disassemble(uint16_t machine, const Region& code, uint64_t address);

}  // namespace unspool::check
