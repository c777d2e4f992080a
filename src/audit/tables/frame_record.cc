#include "audit/tables/frame_record.h"

#include <algorithm>
#include <optional>

#include "unwind/arch/architectures.h"

namespace unspool::audit {
namespace {

// The end of the instruction in `span` that points fp to the saved pair.
template <class Arch>
std::optional<uint64_t> find_set_up(const Region& code, const RuleSpan& span) {
  const int64_t distance = int64_t{span.rule.cfa.operand} + span.rule.fp.operand + 16 - Arch::frame_record_cfa_offset;
  Instruction instruction;
  for (uint64_t address = span.start; address < span.end && Arch::decode(code, address, instruction);) {
    address += instruction.length;
    const Operation& first = instruction.operations[0];
    if (instruction.operation_count == 1 && first.kind == Operation::Kind::set && first.reg == Arch::fp &&
        first.base == Arch::sp && first.offset == distance) {
      return std::min(address, span.end);
    }
  }
  return std::nullopt;
}

}  // namespace

uint64_t FrameRecordFinder::set_up_from(const RuleSpan& span) {
  const Rule& fp = span.rule.fp;
  const Rule& link = span.rule.return_address;
  if (fp.kind != Rule::Kind::at_cfa || link.kind != fp.kind || link.operand != int64_t{fp.operand} + 8) return span.end;
  if (has_passed_prologue_) return span.start;
  std::optional<uint64_t> start;
  visit_architecture(machine_, [&]<class Arch>(Arch) {
    if constexpr (!Arch::has_frame_record_at_top) start = find_set_up<Arch>(code_, span);
  });
  has_passed_prologue_ = start.has_value();
  return start.value_or(span.end);
}

}  // namespace unspool::audit
