#include "audit/tables/lookup_cost.h"

#include "unwind/tables/cfa_program.h"

namespace unspool::audit {
namespace {

// Calls visit(location) after each instruction but a no-op, with the location that it leaves. The decoder has no single
// step, which would slow lookups; but an instruction is the shortest run of bytes that it takes as whole.
template <class Visit>
void visit_instructions(const DwarfEntry& entry, Region program, Visit visit) {
  Fde here = entry.fde;
  Row ignored;
  RowEditor<Row> editor = {ignored, ignored};
  for (uint64_t length = 1; length <= program.size; ++length) {
    CfaProgram instruction(*entry.section, here, program.from(program.address, length));
    if (instruction.run(editor, UINT64_MAX) == CfaEvent::bad_opcode) return;
    if (!instruction.ok()) continue;
    here.start = instruction.location();
    if (static_cast<CfaOpcode>(*program.data) != CfaOpcode::nop) visit(here.start);
    program = program.from(program.address + length);
    length = 0;
  }
}

}  // namespace

void add_lookup_costs(const DwarfEntry& entry, Histogram& costs) {
  uint64_t count = 0;
  visit_instructions(entry, entry.fde.cie.program, [&](uint64_t /*location*/) { ++count; });
  uint64_t reached = entry.start;
  const auto reach = [&](uint64_t location) {
    const uint64_t end = std::min(location, entry.end);
    costs.add(count, end - reached);
    reached = end;
  };
  visit_instructions(entry, entry.fde.program, [&](uint64_t location) {
    ++count;
    reach(location);
  });
  reach(entry.end);
}

}  // namespace unspool::audit
