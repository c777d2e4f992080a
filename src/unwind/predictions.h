#pragma once

// Predicted rules: for a frame, the rules of the eight callers that last followed it.
//
// With the rule cache alone, each step waits for two loads in turn, the return address and then its rule. Here the
// rules come first, so the only chain is sp += size, and the return addresses are compared beside it. A prediction is
// one word that holds its address in full, and is used only where that address is found. So a line that is torn,
// outdated or another stack's costs time and nothing else, and all threads share the table with no lock.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "unwind/frame.h"
#include "unwind/packed_rule.h"

namespace unspool {

// A return address, its rule from DWARF, and the size of its frame. For a rule from fp the size is a guess, which is
// right if fp points to the frame record that it implies. All zeros is no prediction, and never holds: it needs a
// module that is loaded at address 0.
template <class Arch>
class Prediction {
 public:
  static constexpr unsigned address_bits = 48;

  uint64_t word = 0;

  // Empty if they do not fit. `frame` has a return address, and `rule` is its.
  [[gnu::always_inline]] static Prediction of(const Frame& frame, PackedRule rule) {
    const uint64_t slots = rule.return_slot<Arch>() + rule.fp_slot<Arch>();
    const uint32_t kind = rule.bits & (PackedRule::shape_mask | PackedRule::method_mask);
    uint64_t size = 8 * rule.cfa_words<Arch>();
    uint64_t flags = (rule.bits & PackedRule::unloadable) != 0 ? from_sp : from_sp | permanent;
    if (kind != PackedRule::of(Shape::from_sp).bits) [[unlikely]] {
      if (kind != PackedRule::of(Shape::from_fp).bits || size != 8 * slots - fp_in_record) return {};
      size += frame.fp - frame.sp;
      flags -= from_sp;
      if (rule.return_slot<Arch>() == 0 || 8 * slots > size) return {};
    }
    const uint64_t return_slot = return_slot_bits > 0 ? rule.return_slot<Arch>() : 0;
    const uint64_t excess = (size & ~(mask(size_bits) * size_unit)) | rule.fp_slot<Arch>() >> fp_slot_bits |
                            return_slot >> return_slot_bits | (frame.pc & ~(mask(64 - address_shift) * alignment));
    if (excess != 0) [[unlikely]]
      return {};
    return {frame.pc / alignment << address_shift | flags | return_slot << return_slot_shift |
            size / size_unit << size_shift | rule.fp_slot<Arch>()};
  }

  bool exists() const { return word != 0; }
  uint64_t address() const { return (word >> address_shift) * alignment; }
  uint64_t size() const { return (word >> size_shift & mask(size_bits)) * size_unit; }

  // In words, as in a PackedRule. Both slots are inside the frame.
  uint64_t return_slot() const { return return_slot_bits > 0 ? word >> return_slot_shift & mask(return_slot_bits) : 1; }
  uint64_t fp_slot() const { return word & mask(fp_slot_bits); }

  // Whether the address alone proves it. If not, one or both of the next two must hold as well.
  bool is_unconditional() const { return (word & mask(address_shift)) >= (from_sp | permanent); }
  bool needs_loaded_module() const { return (word & permanent) == 0; }
  bool fits_frame(uint64_t sp, uint64_t fp) const {
    return (word & from_sp) != 0 || fp == sp + size() - 8 * (return_slot() + fp_slot()) + fp_in_record;
  }

  PackedRule rule() const {
    const bool is_from_fp = (word & from_sp) == 0;
    const uint64_t cfa_words = is_from_fp ? return_slot() + fp_slot() - fp_in_record / 8 : size() / 8;
    PackedRule rule = PackedRule::of(is_from_fp ? Shape::from_fp : Shape::from_sp);
    rule.set_distances<Arch>(cfa_words, return_slot(), fp_slot());
    rule.bits |= needs_loaded_module() ? PackedRule::unloadable : 0;
    return rule;
  }

 private:
  using Shape = PackedRule::Shape;

  static constexpr uint64_t mask(unsigned bits) { return (uint64_t{1} << bits) - 1; }

  static constexpr uint64_t alignment = Arch::instruction_alignment;
  static constexpr uint64_t size_unit = Arch::stack_alignment;
  static constexpr uint64_t fp_in_record = 16 - Arch::frame_record_cfa_offset;

  // From the bottom: the fp slot, the size, the return slot, two flags and the address.
  static constexpr unsigned address_shift = 64 - address_bits + std::countr_zero(alignment);
  static constexpr unsigned fp_slot_bits = std::min(Arch::packed_fp_slot_bits, 3U);
  static constexpr unsigned return_slot_bits = std::min(Arch::packed_return_slot_bits, 8U);
  static constexpr unsigned size_shift = fp_slot_bits;
  static constexpr unsigned return_slot_shift = address_shift - 2 - return_slot_bits;
  static constexpr unsigned size_bits = return_slot_shift - size_shift;
  static constexpr uint64_t from_sp = uint64_t{1} << (address_shift - 2);
  static constexpr uint64_t permanent = uint64_t{1} << (address_shift - 1);
};

template <class Arch>
class PredictionTable {
 public:
  static constexpr unsigned line_length = 8;

  class alignas(64) Line {
   public:
    Prediction<Arch> get(unsigned position) const { return {words_[position].load(std::memory_order_relaxed)}; }
    void set(unsigned position, Prediction<Arch> value) {
      words_[position].store(value.word, std::memory_order_relaxed);
    }

   private:
    std::atomic<uint64_t> words_[line_length] = {};
  };

  // `depth` is the distance from the frame's sp to the top of the stack. It sums the sizes of all the callers, which
  // tells most paths to a pc apart, and is the same in threads that run the same code.
  Line& line_after(uint64_t pc, uint64_t depth) {
    return lines_[(pc + (depth << 20)) * 0x9e3779b97f4a7c15 >> (64 - line_bits)];
  }

  // Forgets every address in [start, end).
  void erase(uint64_t start, uint64_t end) {
    for (Line& line : lines_) {
      for (unsigned position = 0; position < line_length; ++position) {
        if (line.get(position).address() - start < end - start) line.set(position, {});
      }
    }
  }

 private:
  static constexpr unsigned line_bits = 10;

  std::array<Line, 1 << line_bits> lines_;
};

}  // namespace unspool
