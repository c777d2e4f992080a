#pragma once

#include <cstdint>

#include "unwind/outcome.h"
#include "unwind/tables/row.h"

namespace unspool {

// A row reduced to what a walk needs when it tracks only pc, sp and fp, in few enough bits to share a word with its
// address. Distances are in words:
//
//   CFA            = (sp or fp) + cfa
//   return address = [CFA - return slot], or still in the link register if that is 0
//   caller's fp    = [CFA - return slot - fp slot], or unchanged if that is 0
struct PackedRule {
  enum class Shape : uint8_t {
    none,  // nothing is known
    from_sp,
    from_fp,
    outermost,
    signal_frame,  // the kernel's: every register is in the saved context
    general,       // does not pack; all that the entry says is that its address is sound
  };

  static constexpr unsigned shape_shift = 22;
  static constexpr unsigned method_shift = 25;
  static constexpr uint32_t distance_mask = (1U << shape_shift) - 1;
  static constexpr uint32_t shape_mask = 7U << shape_shift;
  static constexpr uint32_t method_mask = 3U << method_shift;
  static constexpr uint32_t unloadable = 1U << 27;   // holds only while its module is still loaded
  static constexpr uint32_t interrupted = 1U << 28;  // for an interrupted pc; otherwise for a return address
  static constexpr unsigned width = 29;

  uint32_t bits = 0;

  static constexpr PackedRule of(Shape shape, Method method = Method::dwarf) {
    return {static_cast<uint32_t>(shape) << shape_shift | static_cast<uint32_t>(method) << method_shift};
  }

  Shape shape() const { return static_cast<Shape>((bits & shape_mask) >> shape_shift); }
  Method method() const { return static_cast<Method>((bits & method_mask) >> method_shift); }
  bool exists() const { return bits != 0; }
  bool has_distances() const { return shape() == Shape::from_sp || shape() == Shape::from_fp; }

  // They must fit, and the rule must have none yet.
  template <class Arch>
  constexpr void set_distances(uint64_t cfa, uint64_t return_slot, uint64_t fp_slot) {
    const uint64_t stored_return_slot = Arch::packed_return_slot_bits > 0 ? return_slot : 0;
    bits |= static_cast<uint32_t>(cfa | (stored_return_slot | fp_slot << Arch::packed_return_slot_bits)
                                            << Arch::packed_cfa_bits);
  }

  template <class Arch>
  uint64_t cfa_words() const {
    return bits & ((1U << Arch::packed_cfa_bits) - 1);
  }

  template <class Arch>
  uint64_t return_slot() const {
    if constexpr (Arch::packed_return_slot_bits == 0) return 1;
    return bits >> Arch::packed_cfa_bits & ((1U << Arch::packed_return_slot_bits) - 1);
  }

  template <class Arch>
  uint64_t fp_slot() const {
    return (bits & distance_mask) >> (Arch::packed_cfa_bits + Arch::packed_return_slot_bits);
  }
};

template <class Arch>
PackedRule pack(const Row& row, Method method) {
  static_assert(Arch::packed_cfa_bits + Arch::packed_return_slot_bits + Arch::packed_fp_slot_bits ==
                PackedRule::shape_shift);
  using Shape = PackedRule::Shape;
  if (row.is_outermost()) return PackedRule::of(Shape::outermost, method);

  const Rule return_address = row.rule(row.return_column);
  const Rule fp = row.rule(Arch::fp);
  const bool return_saved = return_address.kind == Rule::Kind::at_cfa;
  const bool fp_saved = fp.kind == Rule::Kind::at_cfa;
  const int64_t return_slot = return_saved ? -int64_t{return_address.operand} : 0;
  const int64_t fp_slot = fp_saved ? -int64_t{fp.operand} - return_slot : 0;
  const auto fits = [](int64_t bytes, unsigned bits) { return (bytes & ~((int64_t{8} << bits) - 8)) == 0; };

  const bool from_sp = row.cfa.is_offset_from(Arch::sp);
  const bool plain_cfa = (from_sp || row.cfa.is_offset_from(Arch::fp)) && fits(row.cfa.offset, Arch::packed_cfa_bits);
  const bool plain_return =
      Arch::packed_return_slot_bits == 0
          ? return_slot == 8
          : (return_saved ? return_slot > 0 && fits(return_slot, Arch::packed_return_slot_bits)
                          : return_address.kind == Rule::Kind::same_value && row.return_column == Arch::return_column);
  const bool plain_fp =
      fp_saved ? fp_slot > 0 && fits(fp_slot, Arch::packed_fp_slot_bits) : fp.kind == Rule::Kind::same_value;
  if (!plain_cfa || !plain_return || !plain_fp || row.signal_frame || row.has_rule(Arch::sp)) {
    return PackedRule::of(Shape::general, method);
  }

  PackedRule rule = PackedRule::of(from_sp ? Shape::from_sp : Shape::from_fp, method);
  rule.set_distances<Arch>(row.cfa.offset >> 3, return_slot >> 3, fp_slot >> 3);
  return rule;
}

}  // namespace unspool
