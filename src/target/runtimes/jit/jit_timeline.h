#pragma once

// Which function had an address at some time. Code is freed, and its addresses are used again.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "target/runtimes/jit/jit_formats.h"

namespace unspool::target::jit {

// An address, and when it was sampled first and last on the monotonic clock.
struct Sighting {
  uint64_t address = 0;
  uint64_t first_ns = 0;
  uint64_t last_ns = UINT64_MAX;
};

// The indexes of the first and the last function that may have had the address then.
struct Candidates {
  size_t first = SIZE_MAX;  // if no function ever had it
  size_t last = SIZE_MAX;

  auto operator<=>(const Candidates&) const = default;
};

// `functions` are in the order in which they were generated.
std::vector<Candidates> find_candidates(std::span<const GeneratedFunction> functions,
                                        std::span<const Sighting> sightings);

// Empty if there is none. If they have different names, "A or B", or "A or B or others".
std::string name_candidates(std::span<const GeneratedFunction> functions, uint64_t address, Candidates candidates);

}  // namespace unspool::target::jit
