#include "check/mutations.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "arch/x86_64/traits.h"
#include "base/cursor.h"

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
  undefined = 7,
  remember_state = 10,
  restore_state = 11,
  def_cfa = 12,
  def_cfa_register = 13,
  def_cfa_offset = 14,
  def_cfa_expression = 15,
  expression = 16,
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

uint32_t callee_saved_bit(ZydisRegister reg) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
  if (whole == ZYDIS_REGISTER_RBX) return 1U << X86_64::rbx;
  if (whole == ZYDIS_REGISTER_RBP) return 1U << X86_64::rbp;
  return whole >= ZYDIS_REGISTER_R12 && whole <= ZYDIS_REGISTER_R15 ? 1U << (whole - ZYDIS_REGISTER_RAX) : 0;
}

// `overwritten` are the registers that the last instruction changed. Two rows can differ and both be true: rsp and rbp
// may be equal, and a saved register may still hold its value.
bool contradicts(const Row& right, const Row& other, uint32_t overwritten) {
  if (right.is_outermost() || right.cfa.kind != CfaRule::Kind::register_offset) return false;
  if (other.cfa.base == right.cfa.base ? other.cfa.offset != right.cfa.offset
                                       : other.cfa.base != X86_64::rsp && other.cfa.base != X86_64::rbp) {
    return true;
  }
  for (unsigned reg = 0; reg < X86_64::rip; ++reg) {
    if (right.rule(reg).kind != Rule::Kind::at_cfa) continue;
    if (other.has_rule(reg) ? other.rule(reg) != right.rule(reg) : (overwritten >> reg & 1) != 0) return true;
    for (unsigned stranger = 0; stranger < X86_64::rip; ++stranger) {
      if (stranger != reg && other.rule(stranger) == right.rule(reg)) return true;
    }
  }
  return false;
}

const Row& row_at(const flow::FunctionRows& rows, uint64_t address) {
  return std::ranges::upper_bound(rows.rows, address, {}, &flow::RowSpan::start)[-1].row;
}

}  // namespace

Mutator::Mutator(const std::string& path)
    : original_(contents_of(path)),
      eh_frame_(section_of(path, ".eh_frame")),
      binary_(process::Binary::open(path)),
      table_(flow::read_dwarf_functions(binary_->eh_frame(), true)) {
  constexpr size_t most_functions = 3000;
  std::vector<flow::FunctionTable::Function> chosen;
  std::ranges::sample(table_->functions(), std::back_inserter(chosen), most_functions, random_);
  for (const flow::FunctionTable::Function& function : chosen) {
    Fde fde;
    if (binary_->eh_frame().parse_fde(function.key, fde) != TableError::none) throw std::runtime_error("a bad FDE");
    functions_.push_back({function, disassemble(function), split_program(fde)});
  }
}

std::vector<Mutator::CodeInstruction> Mutator::disassemble(const flow::AddressRange& range) const {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  std::vector<CodeInstruction> code;
  for (uint64_t address = range.start; address < range.end; address += decoded.length) {
    const Region bytes = binary_->image().bytes_from(address);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands))) break;
    const bool overwrites = decoded.operand_count_visible > 0 && decoded.mnemonic != ZYDIS_MNEMONIC_POP &&
                            operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            (operands[0].actions & ZYDIS_OPERAND_ACTION_WRITE) != 0;
    code.push_back(
        {address, overwrites ? callee_saved_bit(operands[0].reg.value) : 0, decoded.mnemonic == ZYDIS_MNEMONIC_NOP});
  }
  return code;
}

std::vector<Mutator::CfaInstruction> Mutator::split_program(const Fde& fde) const {
  std::vector<CfaInstruction> program;
  uint64_t location = fde.start;
  for (Cursor cursor(fde.program); !cursor.at_end();) {
    const uint64_t start = cursor.rest().address;
    const uint8_t first = cursor.u8();
    switch (opcode_of(first)) {
      case advance_loc: location += first & 0x3f; break;
      case advance_loc1: location += cursor.u8(); break;
      case advance_loc2: location += cursor.u16(); break;
      case advance_loc4: location += cursor.u32(); break;
      case def_cfa: cursor.uleb(); [[fallthrough]];
      case offset:
      case undefined:
      case def_cfa_register:
      case def_cfa_offset:
      case args_size: cursor.uleb(); break;
      case expression: cursor.uleb(); [[fallthrough]];
      case def_cfa_expression: cursor.skip(cursor.uleb()); break;
      case nop:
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
  const auto any_register_but_rsp = [&] { return static_cast<uint8_t>((X86_64::rsp + 1 + random_() % 15) % 16); };
  switch (mutation) {
    case Mutation::cfa_offset:
      if (opcode != def_cfa_offset && opcode != def_cfa) return false;
      at[opcode == def_cfa ? 2 : 1] ^= static_cast<uint8_t>(8 << random_() % 4);
      return true;
    case Mutation::cfa_register:
      if (opcode != def_cfa_register && opcode != def_cfa && (opcode != def_cfa_offset || instruction.size != 2))
        return false;
      if (opcode == def_cfa_offset) at[0] = def_cfa_register;
      at[1] = any_register_but_rsp();
      return true;
    case Mutation::slot:
      if (opcode == offset) at[1] ^= static_cast<uint8_t>(1 << random_() % 3);
      return opcode == offset;
    case Mutation::saved_register:
      if (opcode == offset) at[0] = offset + any_register_but_rsp();
      return opcode == offset;
    case Mutation::dropped_cfa_change: return drop_if(opcode >= def_cfa && opcode <= def_cfa_offset);
    case Mutation::dropped_save: return drop_if(opcode == offset);
    case Mutation::dropped_restore_state: return drop_if(opcode == restore_state);
    case Mutation::late_row: return move_row(function, index, 1, bytes);
    case Mutation::early_row: return move_row(function, index, -1, bytes);
  }
  return false;
}

// The next advance makes up for it, so that only one instruction changes rows.
bool Mutator::move_row(const Function& function, size_t index, int direction, std::string& bytes) const {
  const std::vector<CfaInstruction>& program = function.program;
  const uint64_t location = program[index].location;
  const auto here = std::ranges::lower_bound(function.code, location, {}, &CodeInstruction::address);
  if (here == function.code.begin() || function.code.end() - here < 2) return false;
  const auto shift = static_cast<int64_t>(here[direction].address - location);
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
  return std::ranges::any_of(function.code, [&](const CodeInstruction& instruction) {
    const uint32_t by_last = std::exchange(overwritten, instruction.overwrites);
    return !instruction.is_padding &&
           contradicts(row_at(before, instruction.address), row_at(after, instruction.address), by_last);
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
  const std::unique_ptr<process::Binary> copy = process::Binary::open(folder.write(name, bytes));
  const std::unique_ptr<flow::FunctionTable> mutated = flow::read_dwarf_functions(copy->eh_frame(), true);
  std::set<uint64_t> wrong;
  for (const Function* function : changed) {
    if (is_certainly_wrong(*function, *mutated)) wrong.insert(function->range.start);
  }
  return wrong;
}

}  // namespace unspool::test
