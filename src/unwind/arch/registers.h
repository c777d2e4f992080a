#pragma once

#include <cstdint>
#include <iterator>

#include "unwind/arch/instruction.h"

namespace unspool {

template <class Arch>
constexpr bool has_link_register = Arch::call_push_size == 0;

template <class Arch>
constexpr int32_t word_size = has_link_register<Arch> ? 8 : Arch::call_push_size;

template <class Arch>
constexpr bool has_vector_length = Arch::vector_length != no_register;

// The general registers and the pc of one frame, by DWARF number. Each is known or not, so that one lost value does
// not end a walk that never needs it.
template <class Arch>
struct Registers {
  uint64_t known = 0;
  uint64_t values[Arch::register_count + (has_vector_length<Arch> ? 1 : 0)];

  // The same in every frame of a thread; 0 if it is not known.
  uint64_t vector_length() const { return has_vector_length<Arch> ? values[std::size(values) - 1] : 0; }

  void set_vector_length(uint64_t length) {
    if constexpr (has_vector_length<Arch>) values[Arch::register_count] = length;
  }

  bool has(uint64_t number) const { return number < Arch::register_count && (known >> number & 1) != 0; }
  uint64_t get_or_zero(unsigned number) const { return has(number) ? values[number] : 0; }

  void set(unsigned number, uint64_t value) {
    values[number] = value;
    known |= uint64_t{1} << number;
  }
};

}  // namespace unspool
