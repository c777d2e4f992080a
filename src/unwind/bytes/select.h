#pragma once

// For the few loops in which the compiler's own choice of instructions is much slower.

#include <cstdint>

namespace unspool {

// Keeps the compiler from reasoning about a value, and so from undoing the way in which it is computed.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

// With no branch, for a condition that is as good as random.
[[gnu::always_inline]] inline uint64_t select(bool condition, uint64_t if_true, uint64_t if_false) {
  const uint64_t computed = opaque(if_true);
  return __builtin_expect_with_probability(condition, true, 0.5) ? computed : if_false;
}

}  // namespace unspool
