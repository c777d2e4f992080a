#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "symbols/jit_formats.h"

namespace unspool::symbols {

// When an address was sampled first and last, on the monotonic clock. By default, at the end.
struct Sighting {
  uint64_t address = 0;
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = UINT64_MAX;
};

// The function that was at each address at the time, or an empty name. Code is freed and its addresses are used again,
// so one that was seen in two functions is named "FIRST or LAST".
std::vector<std::string> name_sightings(std::span<const GeneratedFunction> functions,
                                        std::span<const Sighting> sightings);

}  // namespace unspool::symbols
