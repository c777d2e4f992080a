#pragma once

// Between frame states and rows: whether a row is true of a state, and the row that is.

#include <bit>
#include <cstdint>

#include "unwind/frame_state.h"
#include "unwind/row_evaluation.h"
#include "unwind/tables/row.h"

namespace unspool::flow {

struct RowVerdict {
  enum class Kind : uint8_t { agrees, differs, unknown, other_context };
  static constexpr uint8_t cfa_column = 0xff;

  Kind kind = Kind::agrees;
  uint8_t column = cfa_column;  // the first that does not agree

  bool agrees() const { return kind == Kind::agrees; }
};

template <class Arch>
class RowChecker final : FrameContext {
 public:
  RowChecker(const FrameState<Arch>& state, uint64_t pc) : state_(state), pc_(pc) {}

  RowVerdict check(const Row& row) {
    using Kind = RowVerdict::Kind;
    if (row.is_outermost()) return {};
    if (row.signal_frame) return {Kind::other_context};
    const uint64_t cfa = FrameState<Arch>::cfa().word;
    uint64_t value = 0;
    if (evaluate_cfa(row, *this, value) != EvaluationError::none || value != cfa) {
      // libffi moves its return address to a frame that its caller has made.
      const auto* slot = state_.slot_at(SymbolicValue{value}.plus(row.rule(row.return_column).operand));
      const bool has_moved = slot != nullptr && slot->value == SymbolicValue::of_register(Arch::return_column) &&
                             !slot->address.is_near({cfa});
      return {has_moved || installs_context(row) ? Kind::other_context : failure()};
    }
    const uint8_t link = row.return_column == Arch::alternate_link ? row.return_column : Arch::return_column;
    if (!holds(row, row.return_column, link)) {
      return {returns_to_handler(row) ? Kind::other_context : failure(), row.return_column};
    }
    if (row.return_address_signed != state_.is_return_address_signed()) return {Kind::differs, row.return_column};
    for (uint32_t rest = row.describes_all_saves ? Arch::callee_saved : 1U << Arch::fp; rest != 0; rest &= rest - 1) {
      const auto reg = static_cast<uint8_t>(std::countr_zero(rest));
      if (!holds(row, reg, reg)) return {failure(), reg};
    }
    for (uint32_t rest = row.specified() & scratch; rest != 0; rest &= rest - 1) {
      const auto reg = static_cast<uint8_t>(std::countr_zero(rest));
      if (reg != row.return_column && claims_anothers_slot(row.rule(reg))) return {Kind::differs, reg};
    }
    return {};
  }

 private:
  static constexpr uint32_t scratch = ~(Arch::callee_saved | 1U << Arch::return_column);

  // Saves of scratch registers are not followed, so this is all that can be known against one.
  bool claims_anothers_slot(const Rule& rule) const {
    const auto* slot = state_.slot_at(FrameState<Arch>::cfa().plus(rule.operand));
    return rule.kind == Rule::Kind::at_cfa && slot != nullptr && FrameState<Arch>::is_callers(slot->value);
  }

  // longjmp and its kin describe their target, with a rule for sp or with the buffer that holds it as their CFA. So
  // does the end of a throw, which restores the registers that carry the exception, with a CFA that it has computed.
  bool installs_context(const Row& row) const {
    const bool restores_scratch = (row.specified() & scratch) != 0;
    const Rule link = row.rule(row.return_column);
    const bool is_on_buffer = row.cfa.base != Arch::sp && link.kind == Rule::Kind::at_cfa && link.operand >= 0;
    return row.has_rule(Arch::sp) || is_on_buffer ||
           (restores_scratch && row.cfa.base != Arch::sp && state_.value(row.cfa.base).is_opaque());
  }

  // Where there is a link register, the end of a throw writes the handler's address over its own return address.
  bool returns_to_handler(const Row& row) const {
    return has_link_register<Arch> && std::popcount(row.specified() & scratch) >= 2 &&
           row.rule(row.return_column).kind == Rule::Kind::at_cfa &&
           state_.slot_holding(SymbolicValue::of_register(Arch::return_column)) == nullptr;
  }

  bool holds(const Row& row, unsigned column, unsigned entry_register) {
    const SymbolicValue wanted = SymbolicValue::of_register(entry_register);
    const Rule::Kind kind = row.rule(column).kind;
    if (kind == Rule::Kind::undefined || (kind == Rule::Kind::same_value && state_.value(column) == wanted))
      return true;
    uncertain_ = read_registers_ = false;
    if (kind == Rule::Kind::at_cfa) {  // nearly every rule, so worth a short cut
      const auto* slot = state_.slot_at(FrameState<Arch>::cfa().plus(row.rule(column).operand));
      return slot != nullptr && slot->value == wanted;
    }
    uint64_t value = 0;
    const EvaluationError error = evaluate_register(row, column, *this, FrameState<Arch>::cfa().word, value);
    // An expression on the CFA alone may round it as the code rounds sp, which symbols cannot tell.
    uncertain_ |= kind == Rule::Kind::at_expression && !read_registers_;
    return error == EvaluationError::none && value == wanted.word;
  }

  RowVerdict::Kind failure() const { return uncertain_ ? RowVerdict::Kind::unknown : RowVerdict::Kind::differs; }

  bool read_register(uint64_t number, uint64_t& value) const override {
    if (number >= Arch::register_count) {
      uncertain_ = true;  // such as a vector register, which is not followed
      return false;
    }
    const SymbolicValue held = number == Arch::pc ? SymbolicValue{pc_} : state_.value(static_cast<unsigned>(number));
    uncertain_ |= held.is_uncertain();
    read_registers_ = true;
    value = held.word;
    return true;
  }

  bool read_word(uint64_t address, uint64_t& value) const override {
    const auto* slot = state_.slot_at({address});
    uncertain_ |= slot == nullptr && SymbolicValue{address}.is_opaque();
    if (slot != nullptr) value = slot->value.word;
    return slot != nullptr;
  }

  uint64_t load_bias() const override { return 0; }

  const FrameState<Arch>& state_;
  uint64_t pc_;
  mutable bool uncertain_ = false;
  mutable bool read_registers_ = false;
};

namespace detail {

// A register that `target` is at a known distance from, or no_register.
template <class Arch>
uint8_t register_near(const FrameState<Arch>& state, SymbolicValue target, uint8_t preferred) {
  for (const uint8_t reg : {preferred, Arch::sp, Arch::fp}) {
    if (state.value(reg).is_near(target)) return reg;
  }
  for (uint8_t reg = 0; reg < FrameState<Arch>::general_registers; ++reg) {
    if (state.value(reg).is_near(target)) return reg;
  }
  return no_register;
}

template <class Arch>
Rule find_entry_value(const FrameState<Arch>& state, unsigned reg) {
  const SymbolicValue wanted = SymbolicValue::of_register(reg);
  const SymbolicValue cfa = FrameState<Arch>::cfa();
  for (const auto& [address, value] : state.slots()) {
    if (value != wanted) continue;
    if (address.is_near(cfa)) return {Rule::Kind::at_cfa, 0, address.offset() - cfa.offset()};
    const uint8_t base = register_near(state, address, Arch::fp);
    if (base != no_register) return {Rule::Kind::at_register, base, address.offset() - state.value(base).offset()};
  }
  if (state.value(reg) == wanted) return {Rule::Kind::same_value, 0, 0};
  for (uint8_t other = 0; other < FrameState<Arch>::general_registers; ++other) {
    if (state.value(other) == wanted) return {Rule::Kind::is_register, other, 0};
  }
  return {Rule::Kind::undefined, 0, 0};
}

}  // namespace detail

// The CFA is on `preferred_base` if it can be. Where nothing leads to it, it has no rule.
template <class Arch>
Row computed_row(const FrameState<Arch>& state, uint8_t preferred_base) {
  const SymbolicValue cfa = FrameState<Arch>::cfa();
  Row row;
  row.reset(Arch::return_column);
  row.return_address_signed = state.is_return_address_signed();
  if (const uint8_t base = detail::register_near(state, cfa, preferred_base); base != no_register) {
    row.cfa = {CfaRule::Kind::register_offset, base, cfa.offset() - state.value(base).offset(), 0};
  }
  for (const auto& [address, value] : state.slots()) {
    const uint8_t base = detail::register_near(state, address, Arch::fp);
    if (row.cfa.kind != CfaRule::Kind::none || !value.is_near(cfa) || base == no_register) continue;
    row.cfa = {CfaRule::Kind::loaded, base, cfa.offset() - value.offset(),
               address.offset() - state.value(base).offset()};
  }
  for (unsigned reg = 0; reg < Arch::register_count; ++reg) {
    if (reg != Arch::return_column && (uint64_t{Arch::callee_saved} >> reg & 1) == 0) continue;
    const Rule rule = detail::find_entry_value(state, reg);
    if (rule.kind != Rule::Kind::same_value) row.set(reg, rule);
  }
  return row;
}

}  // namespace unspool::flow
