#pragma once

// Predicted rules: for a frame, the rules of the eight callers that last followed it.
//
// With the rule cache alone, each step waits for two loads in turn, the return address and then its rule. Here the
// rules come first, so the only chain is sp += size, and the return addresses are compared beside it. A prediction is
// one word that holds its address in full, and is used only where that address is found. So a line that is torn,
// outdated or another stack's costs time and nothing else, and all threads share the table with no lock.

#include <algorithm>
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
    constexpr uint32_t distances = [] {
      PackedRule largest;
      largest.set_distances<Arch>(mask(size_bits) * size_unit / 8, mask(return_slot_bits), mask(fp_slot_bits));
      return largest.bits;
    }();
    if (frame.pc >> address_bits != 0 || frame.pc % alignment != 0) [[unlikely]]
      return {};
    const uint64_t size = 8 * rule.cfa_words<Arch>();
    const uint64_t lifetime = (rule.bits & PackedRule::unloadable) != 0 ? 0 : permanent;
    const uint32_t shape = rule.bits & ~(distances | PackedRule::unloadable);
    if (shape == PackedRule::of(Shape::from_sp).bits) [[likely]]
      return pack(frame.pc, from_sp | lifetime, size, rule);
    if (shape == PackedRule::of(Shape::outermost).bits) return pack(frame.pc, lifetime, 0, rule);

    const uint64_t slots = 8 * (rule.return_slot<Arch>() + 1);
    const uint64_t true_size = frame.fp - frame.sp + size;
    const bool has_record = shape == PackedRule::of(Shape::from_fp).bits && rule.return_slot<Arch>() != 0 &&
                            rule.fp_slot<Arch>() == 1 && size + fp_in_record == slots;
    const bool fits = true_size >= slots && (true_size & ~(mask(size_bits) * size_unit)) == 0;
    return has_record && fits ? pack(frame.pc, lifetime, true_size, rule) : Prediction{};
  }

  bool exists() const { return word != 0; }
  uint64_t address() const { return (word >> address_shift) * alignment; }
  uint64_t size() const { return (word >> size_shift & mask(size_bits)) * size_unit; }

  // In words, as in a PackedRule. Both slots are inside the frame.
  uint64_t return_slot() const { return return_slot_bits > 0 ? word >> return_slot_shift & mask(return_slot_bits) : 1; }
  uint64_t fp_slot() const { return ~word & mask(fp_slot_bits); }

  bool is_outermost() const { return size() == 0; }
  bool is_from_sp() const { return (word & from_sp) != 0; }
  bool is_permanent() const { return (word & permanent) != 0; }

  bool is_plain() const { return (word & mask(address_shift)) >= (from_sp | permanent); }  // both, in one test
  bool is_frame_record() const { return (word & (from_sp | 1)) == 0; }  // from fp, and not the outermost

  // For a rule from fp, whose fp slot is 1: whether a frame with these registers has the size that is guessed.
  bool has_size(uint64_t sp, uint64_t fp) const { return fp == sp + size() - 8 * (return_slot() + 1) + fp_in_record; }

 private:
  using Shape = PackedRule::Shape;

  static constexpr uint64_t mask(unsigned bits) { return (uint64_t{1} << bits) - 1; }

  static Prediction pack(uint64_t pc, uint64_t flags, uint64_t size, PackedRule rule) {
    const uint64_t return_slot = return_slot_bits > 0 ? rule.return_slot<Arch>() : 0;
    return {(pc / alignment << address_shift) + flags + (return_slot << return_slot_shift) +
            (size / size_unit << size_shift) + mask(fp_slot_bits) - rule.fp_slot<Arch>()};
  }

  static constexpr uint64_t alignment = Arch::instruction_alignment;
  static constexpr uint64_t size_unit = Arch::packed_return_slot_bits > 0 ? Arch::stack_alignment : 8;
  static constexpr uint64_t fp_in_record = 16 - Arch::frame_record_cfa_offset;

  // From the bottom: the fp slot inverted, the size, the return slot, two flags and the address.
  static constexpr unsigned address_shift = 64 - address_bits + std::countr_zero(alignment);
  static constexpr unsigned fp_slot_bits = std::min(Arch::packed_fp_slot_bits, 3U);
  static constexpr unsigned return_slot_bits = std::min(Arch::packed_return_slot_bits, 8U);
  static constexpr unsigned size_shift = fp_slot_bits;
  static constexpr unsigned kind_shift = address_shift - 2;
  static constexpr unsigned return_slot_shift = kind_shift - return_slot_bits;
  static constexpr unsigned size_bits = return_slot_shift - size_shift;
  static constexpr uint64_t from_sp = uint64_t{1} << kind_shift;
  static constexpr uint64_t permanent = uint64_t{2} << kind_shift;
};

// The words of Predictions, of any one architecture.
class PredictionTable {
 public:
  static constexpr unsigned line_length = 8;

  using Word = std::atomic<uint64_t>;

  // For the frame that a walk starts with.
  Word& word_at_start(uint64_t pc) { return words_[hash(pc) >> (64 - line_bits - 3)]; }

  // The first word of the line after a frame. `depth` is the distance from its sp to
  // the top of the stack. That sums the sizes of all its callers, which tells most paths to a pc apart, and is the same
  // in threads that run the same code.
  Word* line_after(uint64_t pc, uint64_t depth) {
    return &words_[(hash(pc + (depth << 24)) >> (64 - line_bits)) * line_length];
  }

  static bool starts_line(const Word* word) { return reinterpret_cast<uintptr_t>(word) % line_size == 0; }

  // Forgets every address in [start, end).
  template <class Arch>
  void erase(uint64_t start, uint64_t end) {
    for (Word& word : words_) {
      const Prediction<Arch> prediction = {word.load(std::memory_order_relaxed)};
      if (prediction.exists() && prediction.address() - start < end - start) word.store(0, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr unsigned line_bits = 10;
  static constexpr unsigned line_size = line_length * sizeof(Word);

  static uint64_t hash(uint64_t key) { return key * 0x9e3779b97f4a7c15; }

  alignas(line_size) Word words_[line_length << line_bits] = {};
};

}  // namespace unspool
