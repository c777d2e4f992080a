#pragma once

#include <cstdint>

#include "unwind/tables/cfa_program.h"
#include "unwind/tables/frame_section.h"
#include "unwind/tables/row.h"

namespace unspool {

// Calls visit(start, end, row) for each row of `fde` that covers some of its code, in order. On an error the rows
// before it have been visited. It keeps remembered states on the stack, so it is not for signal handlers.
template <class RowType, class Visit>
TableError list_rows(const FrameSection& section, const Fde& fde, Visit visit) {
  RowType initial;
  if (const TableError error = start_row(section, fde, initial); error != TableError::none) return error;
  RowType row = initial;
  union Remembered {
    Remembered() {}  // NOLINT(modernize-use-equals-default): leaves the row unconstructed until it is needed
    RowType row;
  } remembered[max_remembered_states];
  unsigned depth = 0;

  RowEditor<RowType> editor = {row, initial};
  CfaProgram program(section, fde, fde.program);
  for (uint64_t start = fde.start; start < fde.end;) {
    const CfaEvent event = program.run(editor, start);
    if (event == CfaEvent::bad_opcode) return TableError::bad_opcode;
    if (!program.ok()) return TableError::bad_operand;
    if (event == CfaEvent::remember_state) {
      if (depth == max_remembered_states) return TableError::bad_nesting;
      remembered[depth++].row = row;
    } else if (event == CfaEvent::restore_state) {
      if (depth == 0) return TableError::bad_nesting;
      remembered[--depth].row.arguments_size = row.arguments_size;  // the runtime does not restore it
      row = remembered[depth].row;
    } else {
      const uint64_t end = event == CfaEvent::end || program.location() > fde.end ? fde.end : program.location();
      visit(start, end, static_cast<const RowType&>(row));
      start = end;
    }
  }
  return TableError::none;
}

}  // namespace unspool
