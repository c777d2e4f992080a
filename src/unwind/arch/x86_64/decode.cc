// From the fields of an x86-64 instruction to its effect.

#include "unwind/arch/x86_64/encoding.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool {
namespace {

using Kind = Operation::Kind;
using x86_64::Encoding;

constexpr uint8_t rsp = X86_64::rsp;
constexpr uint8_t rbp = X86_64::rbp;

class Describer {
 public:
  Describer(const Region& code, uint64_t address, const Encoding& encoding, Instruction& instruction)
      : code_(code), address_(address), in_(encoding), out_(instruction) {}

  void describe() {
    if (in_.vector) return;
    if (in_.map == 0) describe_one_byte();
    if (in_.map == 1) describe_0f();
  }

 private:
  void describe_one_byte() {
    const uint8_t opcode = in_.opcode;
    if (opcode >= 0x50 && opcode <= 0x57) return push(in_.reg);
    if (opcode >= 0x58 && opcode <= 0x5f) return pop(in_.reg);
    if ((opcode >= 0x70 && opcode <= 0x7f) || (opcode >= 0xe0 && opcode <= 0xe3)) return branch(opcode == 0x75);
    if (opcode >= 0xb8 && opcode <= 0xbf) return set_constant(in_.reg, in_.immediate);
    if (opcode > 0x90 && opcode <= 0x97) return exchange_with_sp(X86_64::rax, in_.reg);
    switch (opcode) {
      case 0x01: return combine(Kind::add, in_.rm, in_.reg);
      case 0x03: return combine(Kind::add, in_.reg, in_.rm);
      case 0x29: return combine(Kind::subtract, in_.rm, in_.reg);
      case 0x2b: return combine(Kind::subtract, in_.reg, in_.rm);
      case 0x39:
      case 0x3b: return combine(Kind::compare, in_.reg, in_.rm);
      case 0x05: return add_immediate(X86_64::rax, in_.immediate);
      case 0x2d: return add_immediate(X86_64::rax, -in_.immediate);
      case 0x81:
      case 0x83:
        if (in_.extension == 0) add_immediate(in_.rm, in_.immediate);
        if (in_.extension == 5) add_immediate(in_.rm, -in_.immediate);
        return;
      case 0x68:
      case 0x6a:
      case 0x9c: return push(no_register);
      case 0x8f: return pop(in_.rm);
      case 0x9d: return pop(no_register);
      case 0x87: return in_.reg == in_.rm ? copy(in_.reg, in_.rm) : exchange_with_sp(in_.reg, in_.rm);
      case 0x89: return in_.rm != no_register ? copy(in_.rm, in_.reg) : access(Kind::store, in_.reg);
      case 0x8b: return in_.rm != no_register ? copy(in_.reg, in_.rm) : access(Kind::load, in_.reg);
      case 0x8d: return load_address();
      case 0xc7:
        if (in_.extension == 7) return branch(false);  // xbegin
        return in_.rm != no_register ? set_constant(in_.rm, in_.immediate) : access(Kind::store, no_register);
      case 0xc8: return enter();
      case 0xc9: return leave();
      case 0xc2:
      case 0xc3: return leave_for(Flow::ret, 0);
      case 0xca:
      case 0xcb:
      case 0xcc:
      case 0xcf:
      case 0xf1:
      case 0xf4: return leave_for(Flow::trap, 0);
      case 0xcd: out_.clobbered |= 1U << X86_64::rax; return;
      case 0xe8: return leave_for(Flow::call, next() + in_.immediate);
      case 0xe9:
      case 0xeb: return leave_for(Flow::jump, next() + in_.immediate);
      case 0xff: return describe_group_5();
      default: return;
    }
  }

  void describe_group_5() {
    switch (in_.extension) {
      case 2: return leave_for(Flow::call_indirect, has_fixed_address() ? next() + in_.displacement : 0);
      case 4: return jump_indirect();
      case 3:
      case 5: return leave_for(Flow::trap, 0);  // to another segment
      case 6: return push(in_.rm);
      default: return;
    }
  }

  void describe_0f() {
    if (in_.opcode >= 0x80 && in_.opcode <= 0x8f) return branch(in_.opcode == 0x85);
    switch (in_.opcode) {
      case 0x01:
        if (code_.matches(next() - 1, "\xec") && in_.rm != no_register) leave_for(Flow::trap, 0);  // uiret
        return;
      case 0x05: return leave_for(Flow::system_call, 0);
      case 0x07:
      case 0x0b:
      case 0x34:
      case 0x35:
      case 0xaa:
      case 0xb9:
      case 0xff: return leave_for(Flow::trap, 0);
      case 0xa0:
      case 0xa8: return push(no_register);
      case 0xa1:
      case 0xa9: return pop(no_register);
      default: return;
    }
  }

  void jump_indirect() {
    if (has_fixed_address()) {
      // A PLT's header pushes the module and jumps to the resolver, which drops that word and the one before it.
      if (code_.matches(address_ - 6, "\xff\x35")) emit(Kind::set, rsp, rsp, 16);
      return leave_for(Flow::jump_through_slot, next() + in_.displacement);
    }
    out_.jump_register = in_.rm;
    const bool absolute_table = in_.base == no_register && in_.index != no_register && in_.scale == 8;
    leave_for(in_.no_track || absolute_table || follows_addition() ? Flow::jump_table : Flow::jump_indirect, 0);
  }

  // Position-independent switches add the table's address to its entry just before they jump.
  bool follows_addition() const {
    Encoding before;
    return in_.rm != no_register && x86_64::parse(code_, address_ - 3, before) && before.length == 3 && before.wide &&
           before.map == 0 && before.opcode == 0x01 && before.rm == in_.rm;
  }

  void push(uint8_t reg) {
    const int size = pushed_size();
    if (size == 8) emit(Kind::store, reg, rsp, -size);
    emit(Kind::set, rsp, rsp, -size);
  }

  void pop(uint8_t reg) {
    const int size = pushed_size();
    emit(Kind::set, rsp, rsp, size);
    if (size == 8 && reg != no_register) emit(Kind::load, reg, rsp, -size);
    if (size != 8 && reg != no_register) out_.clobbered |= 1U << reg;
  }

  int pushed_size() const { return in_.short_operand && !in_.wide ? 2 : 8; }

  void enter() {
    if (in_.immediate > UINT16_MAX || pushed_size() != 8) return lose_frame();  // nested, or of 16 bits
    emit(Kind::store, rbp, rsp, -8);
    emit(Kind::set, rbp, rsp, -8);
    emit(Kind::set, rsp, rbp, -in_.immediate);
  }

  void leave() {
    if (pushed_size() != 8) return lose_frame();
    emit(Kind::set, rsp, rbp, 8);
    emit(Kind::load, rbp, rsp, -8);
  }

  void lose_frame() { out_.clobbered |= 1U << rsp | 1U << rbp; }

  // Where a register trades places with sp, what matters is that it now holds the old one.
  void exchange_with_sp(uint8_t left, uint8_t right) {
    if (left == no_register || right == no_register || (left == rsp) == (right == rsp)) return;
    copy(left == rsp ? right : left, rsp);
  }

  void copy(uint8_t to, uint8_t from) {
    if (in_.wide) emit(Kind::set, to, from, 0);
  }

  void add_immediate(uint8_t reg, int64_t amount) {
    if (in_.wide && reg != no_register) emit(Kind::set, reg, reg, amount);
  }

  void combine(Kind kind, uint8_t left, uint8_t right) {
    if (in_.wide && left != no_register && right != no_register) emit(kind, left, right, 0);
  }

  void set_constant(uint8_t reg, int64_t value) {
    if (in_.wide || !in_.short_operand) emit(Kind::set, reg, no_register, in_.wide ? value : value & UINT32_MAX);
  }

  void access(Kind kind, uint8_t reg) {
    if (in_.wide && in_.is_register_plus_offset()) emit(kind, reg, in_.base, in_.displacement);
  }

  void load_address() {
    if (!in_.wide || in_.odd_address) return;
    if (in_.rip_relative) emit(Kind::set, in_.reg, no_register, static_cast<int64_t>(next() + in_.displacement));
    if (in_.is_register_plus_offset()) emit(Kind::set, in_.reg, in_.base, in_.displacement);
  }

  void branch(bool if_unequal) { leave_for(if_unequal ? Flow::branch_unequal : Flow::branch, next() + in_.immediate); }

  void leave_for(Flow flow, uint64_t target) {
    out_.flow = flow;
    out_.target = target;
  }

  void emit(Kind kind, uint8_t reg, uint8_t base, int64_t offset) {
    out_.append(kind, reg, base, offset);
    if (kind != Kind::store && kind != Kind::compare) out_.clobbered &= ~(1U << reg);
  }

  bool has_fixed_address() const { return in_.rip_relative && !in_.odd_address; }
  uint64_t next() const { return address_ + in_.length; }

  const Region& code_;
  uint64_t address_;
  const Encoding& in_;
  Instruction& out_;
};

}  // namespace

bool X86_64::decode(const Region& code, uint64_t address, Instruction& instruction) {
  Encoding encoding;
  if (!x86_64::parse(code, address, encoding)) return false;
  instruction.reset(encoding.length);
  instruction.clobbered = encoding.written;
  Describer(code, address, encoding, instruction).describe();
  return true;
}

}  // namespace unspool
