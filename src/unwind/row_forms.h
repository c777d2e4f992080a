#pragma once

// Rows that the walker knows by their form, or uses where no table gives one.

#include "unwind/arch/registers.h"
#include "unwind/tables/expression.h"
#include "unwind/tables/row.h"

namespace unspool {

// As at a function's first instruction.
template <class Arch>
bool is_entry_row(const Row& row) {
  return row.cfa.is_offset_from(Arch::sp) && row.cfa.offset == Arch::call_push_size;
}

template <class Arch>
inline constexpr Row entry_row = [] {
  Row row = {};
  row.reset(Arch::return_column);
  row.cfa = {CfaRule::Kind::register_offset, Arch::sp, Arch::call_push_size, 0};
  if (Arch::call_push_size != 0) row.set(Arch::return_column, {Rule::Kind::at_cfa, 0, -Arch::call_push_size});
  return row;
}();

// What unwinding by the frame pointer assumes.
template <class Arch>
inline constexpr Row frame_record_row = [] {
  Row row = {};
  row.reset(Arch::return_column);
  row.cfa = {CfaRule::Kind::register_offset, Arch::fp, Arch::frame_record_cfa_offset, 0};
  row.set(Arch::return_column, {Rule::Kind::at_cfa, 0, -word_size<Arch>});
  row.set(Arch::fp, {Rule::Kind::at_cfa, 0, -2 * word_size<Arch>});
  row.describes_all_saves = false;
  return row;
}();

template <class Arch>
bool has_cfa_on_stack(const Row& row) {
  return row.cfa.is_offset_from(Arch::sp) || row.cfa.is_offset_from(Arch::fp);
}

// The row's CFA as [sp + operand] + offset, or an empty rule if it is not of that form.
template <class Arch>
CfaRule cfa_loaded_by_sp(const Row& row) {
  if (row.cfa.kind == CfaRule::Kind::loaded && row.cfa.base == Arch::sp) return row.cfa;
  CfaRule cfa = {CfaRule::Kind::loaded, Arch::sp};
  const bool matches =
      row.cfa.kind == CfaRule::Kind::expression &&
      is_load_plus_constant(expression_at(row.expressions, row.cfa.operand), Arch::sp, cfa.operand, cfa.offset);
  return matches ? cfa : CfaRule{};
}

template <class Arch>
bool leaves_link_in_place(const Row& row) {
  return is_entry_row<Arch>(row) && row.return_column == Arch::return_column && !row.has_rule(Arch::return_column);
}

// Such a CFA is not the caller's sp, and no rule says what is.
template <class Arch>
bool saves_link_above_frame(const Row& row) {
  const Rule link = row.rule(row.return_column);
  return link.kind == Rule::Kind::at_cfa && link.operand >= 0 && !row.has_rule(Arch::sp);
}

}  // namespace unspool
