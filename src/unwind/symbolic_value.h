#pragma once

#include <cstdint>
#include <optional>

namespace unspool {

// A value in terms of the registers and memory at the instruction where a symbolic execution started. It is one of:
//
//   offset                                   a constant
//   register + offset
//   [register + offset] + addend             after one load
//   [[register + offset] + addend]           after two
//   opaque + offset                          where an instruction that is not modelled made the opaque value
//
// The offset is the low half of a word, and the rest, the origin, is its high half. Without loads, sums of values are
// then plain sums, so that a CFI row, DWARF expressions and all, can be evaluated on them as on real registers.
struct SymbolicValue {
  uint64_t word = 0;

  static constexpr uint32_t max_serial = (1U << 28) - 1;

  static SymbolicValue of_register(unsigned reg) { return make(reg + 1, 0); }

  // Those with the same serial number, from 1 to max_serial, are the same value.
  static SymbolicValue opaque(uint32_t serial, bool uncertain) {
    return make(first_opaque + 2 * serial + (uncertain ? 1 : 0), 0);
  }

  // An opaque value that has no serial number yet: the result of whatever cannot be represented.
  static SymbolicValue unknown() { return opaque(0, false); }

  bool operator==(const SymbolicValue&) const = default;

  int32_t offset() const { return static_cast<int32_t>(word); }
  unsigned loads() const { return origin() >> loads_shift; }
  int16_t addend() const { return static_cast<int16_t>(origin() >> addend_shift); }  // only after a load
  uint8_t base() const { return static_cast<uint8_t>(origin() - 1); }                // only if it has_base()

  bool is_constant() const { return origin() == 0; }
  bool is_opaque() const { return origin() >= first_opaque && loads() == 0; }
  bool is_unknown() const { return origin() == first_opaque; }
  bool has_base() const { return !is_constant() && !is_opaque(); }
  bool is_register_plus_offset() const { return origin() - 1 < first_opaque - 1; }
  bool is_offset_from(unsigned reg) const { return origin() == reg + 1; }
  int32_t constant_or_zero() const { return is_constant() ? offset() : 0; }

  // Opaque, and possibly equal to a value that a row depends on.
  bool is_uncertain() const { return is_opaque() && origin() % 2 != 0; }

  // Whether the two differ by a constant.
  bool is_near(SymbolicValue other) const {
    if (loads() == 0) return origin() == other.origin();
    return loads() == 1 && other.loads() == 1 && base() == other.base() && offset() == other.offset();
  }

  std::optional<int64_t> distance_from(SymbolicValue other) const {
    if (!is_near(other)) return std::nullopt;
    return loads() == 0 ? int64_t{offset()} - other.offset() : addend() - other.addend();
  }

  SymbolicValue plus(int64_t amount) const {
    if (loads() == 0) {
      const SymbolicValue sum = {word + amount};
      return sum.origin() == origin() ? sum : unknown();
    }
    int16_t sum = 0;
    const bool fits = (loads() == 1 || amount == 0) && !__builtin_add_overflow(addend(), amount, &sum);
    return fits ? with_loads(loads(), sum) : unknown();
  }

  // What memory held at this address at the start.
  SymbolicValue loaded() const { return has_base() && loads() < 2 ? with_loads(loads() + 1, addend()) : unknown(); }

  // The inverse of loaded().
  SymbolicValue load_address() const {
    return loads() == 2 || (loads() == 1 && addend() == 0) ? with_loads(loads() - 1, addend()) : unknown();
  }

 private:
  // From the top, the origin of a value with a base is its loads, its addend, and one more than its base.
  static constexpr unsigned loads_shift = 30;
  static constexpr unsigned addend_shift = 8;
  static constexpr uint32_t first_opaque = 64;

  static SymbolicValue make(uint32_t origin, int32_t offset) { return {(uint64_t{origin} << 32) + offset}; }
  uint32_t origin() const { return static_cast<uint32_t>((word + (1U << 31)) >> 32); }

  SymbolicValue with_loads(unsigned count, int16_t new_addend) const {
    return make(count << loads_shift | static_cast<uint16_t>(new_addend) << addend_shift | (base() + 1), offset());
  }
};

}  // namespace unspool
