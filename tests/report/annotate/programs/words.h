#pragma once

#include <stdint.h>

// It exists only inlined.
__attribute__((always_inline)) static inline uint64_t mix(uint64_t value) {
  return (value * 0x9e3779b97f4a7c15 + 1) % 1000003;  // in mix
}
