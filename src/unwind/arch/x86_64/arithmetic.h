#pragma once

// x86-64's integer operations and the flags that they set.

#include <bit>
#include <cstdint>

namespace unspool::x86_64 {

class Arithmetic {
 public:
  // In the order of their opcodes.
  enum Binary : uint8_t { add, bit_or, add_carry, subtract_borrow, bit_and, subtract, bit_xor, compare };
  enum Shift : uint8_t { rotate_left = 0, rotate_right = 1, shift_left = 4, shift_right = 5, shift_signed = 7 };

  Arithmetic(unsigned bytes, uint64_t& flags) : bits_(8 * bytes), flags_(flags) {}

  static int64_t sign_extend(uint64_t value, unsigned bytes) {
    return static_cast<int64_t>(value << (64 - 8 * bytes)) >> (64 - 8 * bytes);
  }

  uint64_t truncate(uint64_t value) const { return value & UINT64_MAX >> (64 - bits_); }

  uint64_t apply(unsigned operation, uint64_t left, uint64_t right) {
    right = truncate(right);
    switch (operation) {
      case add: return sum(left, right, 0);
      case bit_or: return logical(left | right);
      case add_carry: return sum(left, right, flags_ & carry);
      case subtract_borrow: return difference(left, right, flags_ & carry);
      case bit_and: return logical(left & right);
      case bit_xor: return logical(left ^ right);
      default: return difference(left, right, 0);
    }
  }

  // inc and dec.
  uint64_t count(uint64_t value, bool down) {
    const bool had_carry = has(carry);
    value = apply(down ? subtract : add, value, 1);
    set(carry, had_carry);
    return value;
  }

  // The count is from 1 to one less than the width.
  uint64_t shift(unsigned operation, uint64_t value, unsigned count) {
    if (operation == rotate_left || operation == rotate_right) {
      const unsigned left = operation == rotate_left ? count : bits_ - count;
      const uint64_t result = truncate(value << left | value >> (bits_ - left));
      set(carry, operation == rotate_left ? (result & 1) != 0 : top(result));
      set(overflow, top(result) != top(value));
      return result;
    }
    const uint64_t widened = operation == shift_signed ? sign_extend(value, bits_ / 8) >> count : value >> count;
    const uint64_t result = logical(truncate(operation == shift_left ? value << count : widened));
    set(carry, (value >> (operation == shift_left ? bits_ - count : count - 1) & 1) != 0);
    set(overflow, top(result) != top(value));
    return result;
  }

  uint64_t multiply_signed(uint64_t left, uint64_t right) {
    int64_t product = 0;
    const bool overflows =
        __builtin_mul_overflow(sign_extend(left, bits_ / 8), sign_extend(right, bits_ / 8), &product);
    set(carry | overflow, overflows || sign_extend(product, bits_ / 8) != product);
    return truncate(product);
  }

  uint64_t multiply_unsigned(uint64_t left, uint64_t right, uint64_t& high) {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{left} * right;
    high = static_cast<uint64_t>(product >> bits_);
    set(carry | overflow, high != 0);
    return truncate(static_cast<uint64_t>(product));
  }

  // The condition is the low four bits of a jcc, cmovcc or setcc.
  bool holds(unsigned condition) const {
    const bool less = has(sign) != has(overflow);
    const bool tests[] = {has(overflow), has(carry),  has(zero), has(carry | zero),
                          has(sign),     has(parity), less,      less || has(zero)};
    return tests[condition >> 1 & 7] != ((condition & 1) != 0);
  }

 private:
  static constexpr uint64_t carry = 1;
  static constexpr uint64_t parity = 1 << 2;
  static constexpr uint64_t half_carry = 1 << 4;
  static constexpr uint64_t zero = 1 << 6;
  static constexpr uint64_t sign = 1 << 7;
  static constexpr uint64_t overflow = 1 << 11;

  bool has(uint64_t flags) const { return (flags_ & flags) != 0; }
  void set(uint64_t flags, bool value) { flags_ = value ? flags_ | flags : flags_ & ~flags; }
  bool top(uint64_t value) const { return (value >> (bits_ - 1) & 1) != 0; }

  uint64_t logical(uint64_t result) {
    set(carry | half_carry | overflow, false);
    set(zero, result == 0);
    set(sign, top(result));
    set(parity, std::popcount(result & 0xff) % 2 == 0);
    return result;
  }

  uint64_t sum(uint64_t left, uint64_t right, uint64_t carried) {
    const uint64_t result = logical(truncate(left + right + carried));
    set(carry, top((left & right) | ((left | right) & ~result)));
    set(overflow, top((left ^ result) & (right ^ result)));
    set(half_carry, ((left ^ right ^ result) & 0x10) != 0);
    return result;
  }

  // left - right - borrow = left + ~right + !borrow, with the carries inverted.
  uint64_t difference(uint64_t left, uint64_t right, uint64_t borrowed) {
    const uint64_t result = sum(left, ~right, borrowed ^ 1);
    flags_ ^= carry | half_carry;
    return result;
  }

  unsigned bits_;
  uint64_t& flags_;
};

}  // namespace unspool::x86_64
