#pragma once

// Applying a rule or a row to one frame.

#include <cstdint>

#include "unwind/arch/registers.h"
#include "unwind/interfaces.h"
#include "unwind/row_evaluation.h"

namespace unspool {

template <class Arch, StackMemory Memory>
class FrameView final : public FrameContext {
 public:
  // With no `registers`, the frame's pc, sp and fp are all that is known.
  FrameView(const Frame& frame, const Registers<Arch>* registers, Memory& memory, uint64_t load_bias = 0)
      : frame_(frame), registers_(registers), memory_(memory), load_bias_(load_bias) {}

  bool read_register(uint64_t number, uint64_t& value) const override {
    if (number == Arch::sp || number == Arch::fp || number == Arch::pc) {
      value = number == Arch::sp ? frame_.sp : (number == Arch::fp ? frame_.fp : frame_.pc);
      return true;
    }
    if (has_vector_length<Arch> && number == Arch::vector_length && registers_ != nullptr) {
      value = registers_->vector_length();
      return value != 0;
    }
    if (registers_ == nullptr || !registers_->has(number)) return false;
    value = registers_->values[number];
    return true;
  }

  bool read_word(uint64_t address, uint64_t& value) const override { return memory_.read(address, value); }
  uint64_t load_bias() const override { return load_bias_; }

  // Sets the caller's pc, sp and fp by a rule that has distances.
  EvaluationError apply(PackedRule rule, Frame& caller) const {
    const uint64_t base = rule.shape() == PackedRule::Shape::from_sp ? frame_.sp : frame_.fp;
    const uint64_t cfa = base + 8 * rule.cfa_words<Arch>();
    const uint64_t return_slot = cfa - 8 * rule.return_slot<Arch>();
    const uint64_t fp_slot = return_slot - 8 * rule.fp_slot<Arch>();
    caller = {0, cfa, frame_.fp, rule.method(), false};
    if (return_slot == cfa) {
      if (!read_register(Arch::return_column, caller.pc)) return EvaluationError::unknown_register;
    } else if (!memory_.read(return_slot, caller.pc)) {
      return EvaluationError::unreadable_memory;
    }
    caller.pc = Arch::strip_return_address(caller.pc);
    if (fp_slot != return_slot && !memory_.read(fp_slot, caller.fp) && !is_popped(fp_slot)) caller.fp = 0;
    return EvaluationError::none;
  }

  // The same by any row.
  [[gnu::noinline]] EvaluationError apply(const Row& row, Method method, Frame& caller) const {
    uint64_t cfa = 0;
    EvaluationError error = evaluate_cfa(row, *this, cfa);
    caller = {0, cfa, 0, row.signal_frame ? Method::signal_frame : method, row.signal_frame};
    if (row.return_column == Arch::pc && row.rule(Arch::pc).kind == Rule::Kind::same_value) {
      return EvaluationError::malformed;
    }
    if (error == EvaluationError::none) error = evaluate_register(row, row.return_column, *this, cfa, caller.pc);
    if (error == EvaluationError::none && row.rule(Arch::sp).kind > Rule::Kind::undefined) {
      error = evaluate_register(row, Arch::sp, *this, cfa, caller.sp);
    }
    if (error != EvaluationError::none) return error;
    caller.pc = Arch::strip_return_address(caller.pc);
    error = recover(row, Arch::fp, cfa, caller.fp);
    if (error != EvaluationError::none) caller.fp = 0;
    // A lost fp ends nothing yet, but one that more registers would give is worth asking for.
    const bool could_be_found = registers_ == nullptr && row.rule(Arch::fp).kind != Rule::Kind::undefined;
    return error == EvaluationError::unknown_register && could_be_found ? error : EvaluationError::none;
  }

  // All of the caller's registers that the row gives. It needs this frame's `registers`.
  void recover_all(const Row& row, Registers<Arch>& caller) const {
    caller.known = 0;
    uint64_t cfa = 0;
    if (evaluate_cfa(row, *this, cfa) != EvaluationError::none) return;
    for (unsigned column = 0; column < Arch::register_count; ++column) {
      // The return address becomes the caller's pc. It is not what the caller's link register would return to.
      const bool worth_having = column != row.return_column &&
                                (row.has_rule(column) || (row.describes_all_saves && column != Arch::return_column));
      uint64_t value = 0;
      if (worth_having && recover(row, column, cfa, value) == EvaluationError::none) caller.set(column, value);
    }
  }

 private:
  // Compilers leave a register's rule in place after the epilogue pops it, and a copy of the stack may start at sp.
  bool is_popped(uint64_t slot) const { return frame_.interrupted && slot < frame_.sp; }

  // In a realigned frame GCC says where each register is saved in terms of fp, and still says so when the epilogue has
  // popped them all. By then fp points outside the frame.
  [[gnu::noinline]] bool is_popped_with_fp(const Row& row, unsigned column, uint64_t cfa) const {
    const auto is_saved_by_fp = [&](Rule rule) {
      constexpr uint8_t first_register_opcode = 0x70;  // DW_OP_breg0
      if (rule.kind != Rule::Kind::at_expression) return false;
      const Region expression = expression_at(row.expressions, rule.operand);
      return !expression.empty() && expression.data[0] == first_register_opcode + Arch::fp;
    };
    return frame_.interrupted && frame_.fp - frame_.sp >= cfa - frame_.sp && is_saved_by_fp(row.rule(Arch::fp)) &&
           is_saved_by_fp(row.rule(column));
  }

  [[gnu::always_inline]] EvaluationError recover(const Row& row, unsigned column, uint64_t cfa, uint64_t& value) const {
    if (is_popped_with_fp(row, column, cfa)) [[unlikely]]
      return read_register(column, value) ? EvaluationError::none : EvaluationError::unknown_register;
    const EvaluationError error = evaluate_register(row, column, *this, cfa, value);
    if (error != EvaluationError::unreadable_memory) return error;
    const Rule rule = row.rule(column);
    const bool popped = rule.kind == Rule::Kind::at_cfa && is_popped(cfa + rule.operand);
    return popped && read_register(column, value) ? EvaluationError::none : error;
  }

  const Frame& frame_;
  const Registers<Arch>* registers_;
  Memory& memory_;
  uint64_t load_bias_;
};

}  // namespace unspool
