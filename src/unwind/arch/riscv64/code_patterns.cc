// A switch is:  bltu bound, index, default;  slli a, index, 2;  add a, a, table;  lw a, 0(a);  add a, a, table;  jr a
// Code at a fixed address has no second sum, and its entries may be whole registers.

#include "unwind/arch/path_to_jump.h"
#include "unwind/arch/riscv64/encoding.h"
#include "unwind/arch/riscv64/traits.h"

namespace unspool {
namespace {

using unwind::Fields;
using unwind::Opcode;

class SwitchReader {
 public:
  SwitchReader(const Region& code, const PathToJump& path) : code_(code), path_(path) {}

  JumpTable read() const {
    JumpTable table;
    Source entry = {0, at(0).rs1};
    if (is_sum(writer_of(entry))) table.base = take_constant(entry);
    if (const size_t step = writer_of(entry); is_sign_extension(at(step))) entry = {step, at(step).rs1};

    const size_t load_step = writer_of(entry);
    const Fields load = at(load_step);
    Source entry_address = {load_step, load.rs1};
    if (load.opcode != Opcode::load || load.funct3 % 4 < 2 || !is_sum(writer_of(entry_address))) return {};
    const int64_t start = take_constant(entry_address);
    table.address = start + load.immediate;
    table.entry_size = static_cast<uint8_t>(1U << load.funct3 % 4);
    if (start != 0) table.count = count_cases(entry_address);
    return table;
  }

 private:
  // A register as the instruction at a step reads it.
  struct Source {
    size_t step;
    uint8_t reg;
  };

  Fields at(size_t step) const {
    return step < PathToJump::length ? unwind::read_fields(code_, path_.addresses[step]) : Fields{};
  }

  size_t writer_of(Source source) const { return path_.writer_before<RiscV64>(code_, source.step, source.reg); }
  int64_t constant_in(Source source) const { return path_.constant_before<RiscV64>(code_, source.step, source.reg); }

  bool is_sum(size_t step) const {
    const Fields sum = at(step);
    return sum.is(Opcode::with_registers, 0) && sum.funct7 == 0 && sum.rs1 != 0 && sum.rs2 != 0;
  }

  static bool is_sign_extension(const Fields& fields) {
    return fields.is(Opcode::word_with_immediate, 0) && fields.immediate == 0;
  }

  // The address in the sum that made `source`, which becomes the sum's other operand.
  int64_t take_constant(Source& source) const {
    const size_t step = writer_of(source);
    const Source left = {step, at(step).rs1};
    const Source right = {step, at(step).rs2};
    const bool is_left = constant_in(left) > constant_in(right);
    source = is_left ? right : left;
    return constant_in(is_left ? left : right);
  }

  // What `registers` were made from, if the instruction at `step` wrote one of them. A load is made from its base.
  uint32_t sources_of(uint32_t registers, size_t step) const {
    const uint32_t written = path_.written_at<RiscV64>(code_, step);
    if ((written & registers) == 0) return registers;
    const Fields fields = at(step);
    const bool has_two = fields.opcode == Opcode::with_registers || fields.opcode == Opcode::word_with_registers;
    const bool has_one = has_two || fields.opcode == Opcode::with_immediate ||
                         fields.opcode == Opcode::word_with_immediate || fields.opcode == Opcode::load;
    return ((registers & ~written) | (has_one ? 1U << fields.rs1 : 0) | (has_two ? 1U << fields.rs2 : 0)) & ~1U;
  }

  // The last branch must be an unsigned one on the index. That is often widened or loaded twice, once for the branch
  // and once for the table, so it is enough that the two have a source in common.
  uint32_t count_cases(Source offset) const {
    constexpr uint8_t below = 6, not_below = 7;
    uint32_t index = 1U << offset.reg;
    size_t step = offset.step + 1;
    for (; step < PathToJump::length && at(step).opcode != Opcode::branch; ++step) index = sources_of(index, step);
    const Fields branch = at(step);
    if (!branch.is(Opcode::branch, below) && !branch.is(Opcode::branch, not_below)) return 0;
    const bool is_below = path_.took_branch(step, branch.length) == (branch.funct3 == below);
    const int64_t limit = constant_in({step, is_below ? branch.rs2 : branch.rs1});
    uint32_t compared = 1U << (is_below ? branch.rs1 : branch.rs2);
    while ((index & compared) == 0 && ++step < PathToJump::length) {
      index = sources_of(index, step);
      compared = sources_of(compared, step);
    }
    return limit > 0 && (index & compared) != 0 ? static_cast<uint32_t>(limit + (is_below ? 0 : 1)) : 0;
  }

  const Region& code_;
  const PathToJump& path_;
};

}  // namespace

JumpTable RiscV64::find_jump_table(const Region& code, const PathToJump& path) {
  return SwitchReader(code, path).read();
}

}  // namespace unspool
