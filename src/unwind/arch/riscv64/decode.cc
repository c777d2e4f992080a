// What an instruction does to the general registers, the stack and the flow of control. Of the others it tells only
// which general registers they write.

#include "unwind/arch/riscv64/encoding.h"
#include "unwind/arch/riscv64/traits.h"

namespace unspool {
namespace {

using unwind::Fields;
using unwind::Opcode;
using Kind = Operation::Kind;

constexpr uint8_t link = RiscV64::return_column;
constexpr uint8_t whole_register = 3;  // as the width of an access

class Decoder {
 public:
  Decoder(const Region& code, uint64_t address, Instruction& result)
      : code_(code), address_(address), fields_(unwind::read_fields(code, address)), result_(result) {}

  bool decode() {
    result_.reset(fields_.length);
    switch (fields_.opcode) {
      case Opcode::illegal: return fields_.length != 0 && code_.matches(address_, "\0\0") && end(Flow::trap);
      case Opcode::load_upper: return set(0, fields_.immediate);
      case Opcode::add_upper_to_pc: return set(0, static_cast<int64_t>(relative()));
      case Opcode::with_immediate: return fields_.funct3 == 0 ? set(fields_.rs1, fields_.immediate) : clobber();
      case Opcode::word_with_immediate:
        return fields_.funct3 == 0 && adds_to_constant() ? set(fields_.rs1, fields_.immediate) : clobber();
      case Opcode::with_registers: return with_registers();
      case Opcode::load:
        if (fields_.funct3 != whole_register || fields_.rd == 0) return clobber();
        result_.append(Kind::load, fields_.rd, or_zero(fields_.rs1), fields_.immediate);
        return true;
      case Opcode::store: return store(fields_.funct3 == whole_register ? fields_.rs2 : 0);
      case Opcode::store_float: return fields_.funct3 < 1 || fields_.funct3 > 4 || store(0);  // or it is a vector's
      case Opcode::branch: return branch();
      case Opcode::jump: return jump(relative());
      case Opcode::jump_to_register: return jump_to_register();
      case Opcode::system: return system();
      case Opcode::floating_point: {
        const unsigned operation = fields_.funct7 >> 2;  // those that compare, convert to an integer, or move to one
        return (operation != 0b10100 && operation != 0b11000 && operation != 0b11100) || clobber();
      }
      case Opcode::vector:
        return (fields_.funct3 != 7 && (fields_.funct3 != 2 || fields_.funct7 >> 1 != 0b010000)) || clobber();
      case Opcode::atomic:
      case Opcode::word_with_registers: return clobber();
      case Opcode::load_float:
      case Opcode::fence:
      case Opcode::multiply_add:
      case Opcode::multiply_subtract:
      case Opcode::negated_multiply_subtract:
      case Opcode::negated_multiply_add:
      case Opcode::vector_crypto: return true;
    }
    return false;
  }

 private:
  static uint8_t or_zero(uint8_t reg) { return reg == 0 ? no_register : reg; }
  uint64_t relative() const { return address_ + fields_.immediate; }

  // Moves `at` to the instruction before it.
  Fields step_back(uint64_t& at) const {
    at = RiscV64::previous_instruction(code_, at);
    return unwind::read_fields(code_, at);
  }

  bool clobber() {
    result_.clobbered |= (1U << fields_.rd) & ~1U;
    return true;
  }

  bool set(uint8_t base, int64_t offset) {
    if (fields_.rd != 0) result_.append(Kind::set, fields_.rd, or_zero(base), offset);
    return true;
  }

  bool store(uint8_t reg) {
    result_.append(Kind::store, or_zero(reg), or_zero(fields_.rs1), fields_.immediate);
    return true;
  }

  bool end(Flow flow, uint64_t target = 0) {
    result_.flow = flow;
    result_.target = target;
    return true;
  }

  // Then a sum of words is the plain sum.
  bool adds_to_constant() const {
    if (fields_.rs1 == 0) return true;
    uint64_t at = address_;
    const Fields before = step_back(at);
    return before.opcode == Opcode::load_upper && before.rd == fields_.rs1 && before.immediate != INT32_MIN;
  }

  bool with_registers() {
    const auto& [opcode, funct3, rd, rs1, rs2, funct7, length, immediate] = fields_;
    const bool subtracts = funct7 == 0x20;
    if (funct3 != 0 || (funct7 != 0 && !subtracts) || rd == 0) return clobber();
    if (rs2 == 0 || (rs1 == 0 && !subtracts)) return set(rs1 | rs2, 0);
    if (rs1 == 0 || (rd == rs2 && subtracts)) return clobber();
    if (rd != rs1 && rd != rs2) set(rs1, 0);
    result_.append(subtracts ? Kind::subtract : Kind::add, rd, rd == rs2 ? rs1 : rs2);
    return true;
  }

  bool branch() {
    constexpr uint8_t not_equal = 1;
    if (fields_.funct3 != not_equal || fields_.rs1 == 0 || fields_.rs2 == 0) return end(Flow::branch, relative());
    result_.append(Kind::compare, fields_.rs1, fields_.rs2);
    return end(Flow::branch_unequal, relative());
  }

  bool jump(uint64_t target) {
    if (fields_.rd == RiscV64::alternate_link) result_.clobbered = 1U << RiscV64::sp;
    const bool calls = fields_.rd == link || fields_.rd == RiscV64::alternate_link;
    return calls ? end(Flow::call, target) : clobber() && end(Flow::jump, target);
  }

  bool jump_to_register() {
    const uint8_t through = fields_.rs1;
    uint64_t at = address_;
    const Fields before = step_back(at);
    if (before.opcode == Opcode::add_upper_to_pc && before.rd == through) {
      return jump(at + before.immediate + fields_.immediate);
    }
    result_.jump_register = or_zero(through);
    if (fields_.rd == link) return end(Flow::call_indirect);
    clobber();
    if (fields_.rd == 0 && (through == link || through == RiscV64::alternate_link)) return end(Flow::ret);
    // A PLT's stub is: auipc t3, page; ld t3, offset(t3); jalr t1, t3.
    if (before.is(Opcode::load, whole_register) && before.rd == through) {
      uint64_t start = at;
      const Fields page = step_back(start);
      if (page.opcode == Opcode::add_upper_to_pc && page.rd == before.rs1) {
        return end(Flow::jump_through_slot, start + page.immediate + before.immediate);
      }
    }
    return end(comes_from_table(through) ? Flow::jump_table : Flow::jump_indirect);
  }

  // A switch loads a word, which is its case's address or its distance from the table.
  bool comes_from_table(uint8_t through) const {
    constexpr uint8_t word = 2;
    uint32_t sources = 1U << through;
    uint64_t at = address_;
    for (int count = 0; count < 6; ++count) {
      const Fields before = step_back(at);
      if (before.opcode == Opcode::store || before.opcode == Opcode::store_float || (sources >> before.rd & 1) == 0)
        continue;
      if (!before.is(Opcode::with_registers, 0) || before.rs1 == 0) return before.is(Opcode::load, word);
      sources = 1U << before.rs1 | 1U << before.rs2;
    }
    return false;
  }

  bool system() {
    constexpr int32_t read_only_counter = -1024;  // writing to it is the official illegal instruction
    if (fields_.funct3 != 0)
      return fields_.funct3 == 1 && fields_.immediate == read_only_counter ? end(Flow::trap) : clobber();
    if (fields_.immediate != 0) return fields_.immediate != 1 || end(Flow::trap);
    result_.clobbered = 1U << RiscV64::system_call_result;
    return end(Flow::system_call);
  }

  const Region& code_;
  uint64_t address_;
  Fields fields_;
  Instruction& result_;
};

}  // namespace

bool RiscV64::decode(const Region& code, uint64_t address, Instruction& instruction) {
  return Decoder(code, address, instruction).decode();
}

}  // namespace unspool
