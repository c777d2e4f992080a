#pragma once

#include <cstdint>

namespace unspool {

// The general registers and the pc of one frame, by DWARF number. Each is known or not, so that one lost value does
// not end a walk that never needs it.
template <class Arch>
struct Registers {
  uint64_t known = 0;
  uint64_t values[Arch::register_count];

  bool has(uint64_t number) const { return number < Arch::register_count && (known >> number & 1) != 0; }
  uint64_t get_or_zero(unsigned number) const { return has(number) ? values[number] : 0; }

  void set(unsigned number, uint64_t value) {
    values[number] = value;
    known |= uint64_t{1} << number;
  }
};

}  // namespace unspool
