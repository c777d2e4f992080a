#pragma once

#include <cstdint>
#include <string>

#include "base/region.h"

namespace unspool::check {

// The instruction at `address` in AT&T syntax, or "(bad)" if the bytes there are none that we can show.
std::string disassemble(uint16_t machine, const Region& code, uint64_t address);

}  // namespace unspool::check
