// What compilers' idioms mean, where that takes more than one instruction's effect.

#include <optional>
#include <span>

#include "unwind/arch/path_to_jump.h"
#include "unwind/arch/x86_64/encoding.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool {
namespace {

using x86_64::Encoding;

bool is_one_byte(const Encoding& instruction, uint8_t opcode) {
  return instruction.map == 0 && instruction.opcode == opcode;
}

bool indexes_absolute_table(const Encoding& instruction) {
  return instruction.rm == no_register && instruction.base == no_register && instruction.index != no_register &&
         instruction.scale == 8;
}

// The condition code of a conditional jump, or 16.
unsigned condition_of(const Encoding& instruction) {
  const unsigned first = instruction.map == 0 ? 0x70 : 0x80;
  return !instruction.vector && instruction.map <= 1 && (instruction.opcode & 0xf0) == first ? instruction.opcode & 15
                                                                                             : 16;
}

bool compares_with_immediate(const Encoding& instruction) {
  const bool in_group =
      is_one_byte(instruction, 0x80) || is_one_byte(instruction, 0x81) || is_one_byte(instruction, 0x83);
  return (in_group && instruction.extension == 7) || is_one_byte(instruction, 0x3c) || is_one_byte(instruction, 0x3d);
}

// Where a switch's index is, as its path is followed backwards.
class IndexOperand {
 public:
  explicit IndexOperand(uint8_t reg) { place_.rm = reg; }

  bool is_operand_of(const Encoding& instruction) const {
    const uint8_t reg =
        instruction.opcode == 0x3c || instruction.opcode == 0x3d ? uint8_t{X86_64::rax} : instruction.rm;
    return reg == place_.rm &&
           (reg != no_register || (instruction.base == place_.base && instruction.index == place_.index &&
                                   instruction.displacement == place_.displacement));
  }

  // False if the instruction computed the index, rather than copying it or leaving it alone.
  bool move_before(const Encoding& instruction) {
    if (place_.rm == no_register || (instruction.written >> place_.rm & 1) == 0 || is_one_byte(instruction, 0x98))
      return true;
    const bool widens = !instruction.vector && instruction.map == 1 && (instruction.opcode & 0xfe) == 0xb6;
    if (is_one_byte(instruction, 0x89)) {
      place_.rm = instruction.reg;
    } else if (widens || is_one_byte(instruction, 0x8b) || is_one_byte(instruction, 0x63)) {
      place_ = instruction;
    } else {
      return false;
    }
    return true;
  }

 private:
  Encoding place_;
};

// A switch compares its index with the number of cases, leaves by an unsigned branch, and scales the index. If other
// branches lie between, they may have narrowed the index further, and the table may be shorter than the bound.
uint32_t count_cases(const Region& code, std::span<const uint64_t> path, unsigned scale) {
  constexpr unsigned below = 2, below_or_equal = 6, none = 16;
  unsigned condition = none;
  std::optional<IndexOperand> index;
  Encoding instruction;
  for (size_t i = 0; i < path.size(); ++i) {
    const uint64_t address = path[i];
    if (!x86_64::parse(code, address, instruction)) break;
    if (!index) {
      if (instruction.index != no_register && instruction.scale == scale) index.emplace(instruction.index);
    } else if (condition_of(instruction) != none) {
      if (condition != none) break;
      const bool was_taken = path[i - 1] != address + instruction.length;
      condition = condition_of(instruction) ^ (was_taken ? 0 : 1);  // the one that holds on this path
    } else if (condition != none && compares_with_immediate(instruction) && index->is_operand_of(instruction)) {
      const bool is_byte = instruction.opcode == 0x80 || instruction.opcode == 0x3c;
      const auto limit = static_cast<uint32_t>(is_byte ? instruction.immediate & 0xff : instruction.immediate);
      return condition == below_or_equal ? limit + 1 : (condition == below ? limit : 0);
    } else if (!index->move_before(instruction)) {
      break;
    }
  }
  return 0;
}

}  // namespace

JumpTable X86_64::find_jump_table(const Region& code, const PathToJump& path) {
  Encoding jump;
  if (!x86_64::parse(code, path.addresses[0], jump)) return {};
  Encoding source = jump;
  size_t step = 0;
  while (jump.rm != no_register && ++step < PathToJump::length) {
    if (!x86_64::parse(code, path.addresses[step], source)) return {};
    if ((source.written >> jump.rm & 1) != 0) break;
  }
  if (indexes_absolute_table(source))
    return {static_cast<uint64_t>(source.displacement), 0, 8, count_cases(code, path.addresses, 8)};
  if (step == PathToJump::length || !is_one_byte(source, 0x01) || source.rm == no_register) return {};
  uint64_t table = path.constant_before<X86_64>(code, step, source.reg);
  if (table == 0) table = path.constant_before<X86_64>(code, step, source.rm);
  return {table, table, 4, table != 0 ? count_cases(code, path.addresses, 4) : 0};
}

unsigned X86_64::padding_length(const Region& code, uint64_t address) {
  Encoding instruction;
  if (!x86_64::parse(code, address, instruction) || instruction.vector) return 0;
  const bool is_nop = (is_one_byte(instruction, 0x90) && instruction.written == 0) ||
                      (instruction.map == 1 && instruction.opcode == 0x1f);
  return is_nop ? instruction.length : 0;
}

}  // namespace unspool
