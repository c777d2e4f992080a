#pragma once

// Finding the caller of the libgcc function that is landing a throw. That function holds two _Unwind_Contexts in its
// frame: its own, and the handler's. In each, the CFA is followed by the return address, and before them come pointers
// to where each register is saved. It copies the handler's registers over its own saved ones, and changes neither.

#include <cstdint>

#include "unwind/row_forms.h"
#include "unwind/step.h"

namespace unspool {

// `row` gets the table's CFA, the return address in the frame's own context, and fp if that cannot have been
// overwritten. False unless there is just one such address.
template <class Arch, class Memory, class Code>
bool row_from_unwind_context(const Callee<Arch, Memory, Code>& callee, const Row& table_row, Row& row) {
  constexpr uint64_t largest_size = 8192;
  const Frame& frame = callee.frame;
  const uint64_t cfa = (table_row.cfa.base == Arch::sp ? frame.sp : frame.fp) + table_row.cfa.offset;
  if (!has_cfa_on_stack<Arch>(table_row) || cfa - frame.sp > largest_size) return false;
  const auto read = [&](uint64_t address) {
    uint64_t word = 0;
    return callee.memory.read(address, word) ? word : 0;
  };

  row = entry_row<Arch>;
  row.cfa = table_row.cfa;
  row.describes_all_saves = false;
  const Rule fp = table_row.rule(Arch::fp);
  row.set(Arch::fp, fp);
  uint64_t return_address = 0;
  for (uint64_t at = frame.sp; at + 8 < cfa; at += 8) {
    const uint64_t word = read(at);
    if (word == cfa && is_return_address<Arch>(callee.code, read(at + 8))) {
      if (return_address != 0 && return_address != read(at + 8)) return false;
      return_address = read(at + 8);
      row.set(Arch::return_column, {Rule::Kind::at_cfa, 0, static_cast<int32_t>(at + 8 - cfa)});
    }
    const bool points_to_callers = word % 8 == 0 && word - cfa < largest_frame;
    if (fp.kind == Rule::Kind::at_cfa && points_to_callers && read(word) == read(cfa + fp.operand))
      row.set(Arch::fp, {Rule::Kind::undefined, 0, 0});
  }
  return return_address != 0;
}

}  // namespace unspool
