#include "audit/check/mutations.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "unwind/bytes/cursor.h"

namespace unspool::test {
namespace {

// The first three hold an operand in their low six bits.
enum Opcode : uint8_t {
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
  nop = 0,
  advance_loc1 = 2,
  advance_loc2 = 3,
  advance_loc4 = 4,
  offset_extended = 5,
  restore_extended = 6,
  undefined = 7,
  remember_state = 10,
  restore_state = 11,
  def_cfa = 12,
  def_cfa_register = 13,
  def_cfa_offset = 14,
  def_cfa_expression = 15,
  expression = 16,
  negate_ra_state = 0x2d,
  args_size = 0x2e,
};

uint8_t opcode_of(uint8_t byte) { return byte >= advance_loc ? byte & 0xc0 : byte; }

// Adds to the delta of the advance at `bytes`, if that is one and the sum fits.
bool lengthen_advance(uint8_t* bytes, int64_t amount) {
  const bool is_short = opcode_of(bytes[0]) == advance_loc;
  const int64_t delta = (is_short ? bytes[0] & 0x3f : bytes[1]) + amount;
  if ((!is_short && bytes[0] != advance_loc1) || delta < 0 || delta > (is_short ? 0x3f : 0xff)) return false;
  bytes[is_short ? 0 : 1] = static_cast<uint8_t>(is_short ? advance_loc + delta : delta);
  return true;
}

// `overwritten` are the registers that the last instruction changed. Two rows can differ and both be true: sp and fp
// may be equal, and a saved register may still hold its value.
bool contradicts(const audit::Machine& machine, const Row& right, const Row& other, uint32_t overwritten) {
  if (right.is_outermost() || right.cfa.kind != CfaRule::Kind::register_offset) return false;
  if (other.return_address_signed != right.return_address_signed) return true;
  if (other.cfa.base == right.cfa.base ? other.cfa.offset != right.cfa.offset
                                       : other.cfa.base != machine.sp && other.cfa.base != machine.fp) {
    return true;
  }
  for (unsigned reg = 0; reg < machine.pc; ++reg) {
    if (right.rule(reg).kind != Rule::Kind::at_cfa) continue;
    if (other.has_rule(reg) ? other.rule(reg) != right.rule(reg) : (overwritten >> reg & 1) != 0) return true;
    for (unsigned stranger = 0; stranger < machine.pc; ++stranger) {
      if (stranger != reg && other.rule(stranger) == right.rule(reg)) return true;
    }
  }
  return false;
}

const Row& row_at(const flow::FunctionRows& rows, uint64_t address) {
  return std::ranges::upper_bound(rows.rows, address, {}, &flow::RowSpan::start)[-1].row;
}

}  // namespace

Mutator::Mutator(const std::string& path, size_t most_functions)
    : original_(contents_of(path)),
      eh_frame_(section_of(path, ".eh_frame")),
      binary_(binary::Binary::open(path)),
      machine_(audit::Machine::of(binary_->machine())),
      table_(flow::read_dwarf_functions(binary_->eh_frame(), true)) {
  const ListedCode code(*binary_, path);
  std::vector<flow::FunctionTable::Function> chosen;
  std::ranges::sample(table_->functions(), std::back_inserter(chosen),
                      static_cast<ptrdiff_t>(std::min(most_functions, table_->functions().size())), random_);
  for (const flow::FunctionTable::Function& function : chosen) {
    Fde fde;
    if (binary_->eh_frame().parse_fde(function.key, fde) != TableError::none) throw std::runtime_error("a bad FDE");
    functions_.push_back({function, code.within(function), split_program(fde), fde.cie.code_alignment});
  }
}

std::vector<Mutator::CfaInstruction> Mutator::split_program(const Fde& fde) const {
  std::vector<CfaInstruction> program;
  uint64_t location = fde.start;
  for (Cursor cursor(fde.program); !cursor.at_end();) {
    const uint64_t start = cursor.rest().address;
    const uint8_t first = cursor.u8();
    switch (opcode_of(first)) {
      case advance_loc: location += fde.cie.code_alignment * (first & 0x3f); break;
      case advance_loc1: location += fde.cie.code_alignment * cursor.u8(); break;
      case advance_loc2: location += fde.cie.code_alignment * cursor.u16(); break;
      case advance_loc4: location += fde.cie.code_alignment * cursor.u32(); break;
      case offset_extended:
      case def_cfa: cursor.uleb(); [[fallthrough]];
      case offset:
      case restore_extended:
      case undefined:
      case def_cfa_register:
      case def_cfa_offset:
      case args_size: cursor.uleb(); break;
      case expression: cursor.uleb(); [[fallthrough]];
      case def_cfa_expression: cursor.skip(cursor.uleb()); break;
      case nop:
      case negate_ra_state:
      case restore:
      case remember_state:
      case restore_state: break;
      default: return program;
    }
    const uint64_t end = fde.program.end() - cursor.rest().size;
    program.push_back({start - eh_frame_.address + eh_frame_.offset, end - start, location});
  }
  return program;
}

bool Mutator::mutate(Mutation mutation, const Function& function, size_t index, std::string& bytes) {
  const CfaInstruction& instruction = function.program[index];
  auto* at = reinterpret_cast<uint8_t*>(&bytes[instruction.offset]);
  const uint8_t opcode = opcode_of(at[0]);
  const auto drop_if = [&](bool applies) {
    if (applies) std::fill_n(at, instruction.size, nop);
    return applies;
  };
  const auto any_register_but_sp = [&] {
    return static_cast<uint8_t>((machine_.sp + 1 + random_() % (machine_.pc - 1)) % machine_.pc);
  };
  switch (mutation) {
    case Mutation::cfa_offset:
      if (opcode != def_cfa_offset && opcode != def_cfa) return false;
      at[opcode == def_cfa ? 2 : 1] ^= static_cast<uint8_t>(8 << random_() % 4);
      return true;
    case Mutation::cfa_register:
      if (opcode != def_cfa_register && opcode != def_cfa && (opcode != def_cfa_offset || instruction.size != 2))
        return false;
      if (opcode == def_cfa_offset) at[0] = def_cfa_register;
      at[1] = any_register_but_sp();
      return true;
    case Mutation::slot:
      if (opcode == offset) at[1] ^= static_cast<uint8_t>(1 << random_() % 3);
      return opcode == offset;
    case Mutation::saved_register:
      if (opcode == offset) at[0] = offset + any_register_but_sp();
      return opcode == offset;
    case Mutation::dropped_cfa_change: return drop_if(opcode >= def_cfa && opcode <= def_cfa_offset);
    case Mutation::dropped_save: return drop_if(opcode == offset);
    case Mutation::dropped_restore_state: return drop_if(opcode == restore_state);
    case Mutation::dropped_signing: return drop_if(opcode == negate_ra_state);
    case Mutation::late_row: return move_row(function, index, 1, bytes);
    case Mutation::early_row: return move_row(function, index, -1, bytes);
  }
  return false;
}

// The next advance makes up for it, so that only one instruction changes rows.
bool Mutator::move_row(const Function& function, size_t index, int direction, std::string& bytes) const {
  const std::vector<CfaInstruction>& program = function.program;
  const uint64_t location = program[index].location;
  const auto here = std::ranges::lower_bound(function.code, location, {}, &ListedInstruction::address);
  if (here == function.code.begin() || function.code.end() - here < 2) return false;
  const auto shift =
      static_cast<int64_t>(here[direction].address - location) / static_cast<int64_t>(function.code_alignment);
  const auto next = std::ranges::upper_bound(program, location, {}, &CfaInstruction::location);
  auto* file = reinterpret_cast<uint8_t*>(bytes.data());
  if (!lengthen_advance(file + program[index].offset, shift)) return false;
  if (next == program.end() || lengthen_advance(file + next->offset, -shift)) return true;
  lengthen_advance(file + program[index].offset, -shift);
  return false;
}

bool Mutator::is_certainly_wrong(const Function& function, const flow::FunctionTable& mutated) const {
  flow::FunctionRows before;
  flow::FunctionRows after;
  table_->read_rows(function.range, before);
  mutated.read_rows(function.range, after);
  if (after.error != TableError::none) throw std::runtime_error("a mutation made an FDE unreadable");
  uint32_t overwritten = 0;
  return std::ranges::any_of(function.code, [&](const ListedInstruction& instruction) {
    const uint32_t by_last = std::exchange(overwritten, instruction.overwrites);
    return !instruction.is_padding &&
           contradicts(machine_, row_at(before, instruction.address), row_at(after, instruction.address), by_last);
  });
}

std::set<uint64_t> Mutator::write_copy(Mutation mutation, const TempFolder& folder, const std::string& name) {
  std::string bytes = original_;
  std::vector<const Function*> changed;
  for (const Function& function : functions_) {
    std::vector<size_t> order(function.program.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    if (std::ranges::any_of(order, [&](size_t index) { return mutate(mutation, function, index, bytes); })) {
      changed.push_back(&function);
    }
  }
  const std::unique_ptr<binary::Binary> copy = binary::Binary::open(folder.write(name, bytes));
  const std::unique_ptr<flow::FunctionTable> mutated = flow::read_dwarf_functions(copy->eh_frame(), true);
  std::set<uint64_t> wrong;
  for (const Function* function : changed) {
    if (is_certainly_wrong(*function, *mutated)) wrong.insert(function->range.start);
  }
  return wrong;
}

}  // namespace unspool::test
