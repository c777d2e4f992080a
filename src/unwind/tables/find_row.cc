#include "unwind/tables/find_row.h"

#include <bit>

#include "unwind/tables/cfa_program.h"

namespace unspool {
namespace {

// An editor for instructions whose effect does not matter.
struct NoEdits {
  CfaRule ignored;

  CfaRule& cfa() { return ignored; }
  static void set(uint64_t /*column*/, Rule /*rule*/) {}
  static void restore(uint64_t /*column*/) {}
  static void set_arguments_size(int32_t /*size*/) {}
  static void negate_signing() {}
};

// What lies between a remember_state and its restore_state has no effect after the latter. So if that comes by `pc`,
// move past it; if not, the state is never needed again.
bool skip_remembered(CfaProgram& program, uint64_t pc) {
  CfaProgram ahead = program;
  NoEdits editor;
  for (unsigned depth = 1; depth > 0;) {
    const CfaEvent event = ahead.run(editor, pc);
    if (event != CfaEvent::remember_state && event != CfaEvent::restore_state) return false;
    depth = event == CfaEvent::remember_state ? depth + 1 : depth - 1;
  }
  program = ahead;
  return true;
}

}  // namespace

[[gnu::flatten]] TableError find_row(const FrameSection& section, const Fde& fde, uint64_t pc, Row& row) {
  if (const TableError error = start_row(section, fde, row); error != TableError::none) return error;
  Row initial;
  for (Row::Mask columns = row.specified(); columns != 0; columns &= columns - 1) {
    const unsigned column = std::countr_zero(columns);
    initial.set(column, row.rule(column));
  }

  RowEditor<Row> editor = {row, initial};
  CfaProgram program(section, fde, fde.program);
  for (unsigned open_states = 0; open_states <= max_remembered_states;) {
    switch (program.run(editor, pc)) {
      case CfaEvent::end:
      case CfaEvent::passed_limit: return program.ok() ? TableError::none : TableError::bad_operand;
      case CfaEvent::bad_opcode: return TableError::bad_opcode;
      case CfaEvent::restore_state: return TableError::bad_nesting;
      case CfaEvent::remember_state: open_states += skip_remembered(program, pc) ? 0 : 1;
    }
  }
  return TableError::bad_nesting;
}

}  // namespace unspool
