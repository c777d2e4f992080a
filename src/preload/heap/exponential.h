#pragma once

#include <cstdint>

#include "library/system.h"

namespace unspool::preload {

// The two halves of the product, folded.
inline uint64_t mix(uint64_t a, uint64_t b) {
  __extension__ const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// A draw from the exponential distribution with a mean below 2^32, by von Neumann's method. That needs no floating
// point, whose flags belong to the program: a uniform x starts a falling run of odd length with probability exp(-x).
inline uint64_t draw_exponential(uint64_t& random_state, uint64_t mean) {
  const auto uniform = [&] {
    random_state += library::golden_ratio;
    return mix(random_state, random_state ^ 0xd1b54a32d192ed03);
  };
  for (uint64_t whole = 0;; ++whole) {
    const uint64_t first = uniform();
    bool is_odd = true;
    for (uint64_t last = first, next = uniform(); next < last; last = next, next = uniform()) is_odd = !is_odd;
    if (is_odd) return whole * mean + ((first >> 32) * mean >> 32);
  }
}

}  // namespace unspool::preload
