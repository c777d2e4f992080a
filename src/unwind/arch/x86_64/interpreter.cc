#include "unwind/arch/x86_64/interpreter.h"

#include "unwind/arch/x86_64/arithmetic.h"
#include "unwind/arch/x86_64/encoding.h"

namespace unspool::x86_64 {
namespace {

using X = X86_64;

// Works on a copy of the processor, and stores to memory last of all, so that it can give up at any point.
class Execution {
 public:
  Execution(const Encoding& encoding, bool has_rex, const Processor& processor, InterpretedMemory& memory)
      : in_(encoding),
        has_rex_(has_rex),
        state_(processor),
        memory_(memory),
        size_(in_.wide ? 8 : (in_.short_operand ? 2 : 4)) {
    state_.registers[X::rip] += in_.length;
  }

  bool run(Processor& processor) {
    if (in_.map == 0) {
      run_one_byte();
    } else {
      run_0f();
    }
    if (!ok_ || (store_size_ != 0 && !memory_.store(store_address_, store_size_, stored_))) return false;
    processor = state_;
    return true;
  }

 private:
  void run_one_byte() {
    const uint8_t opcode = in_.opcode;
    if (opcode < 0x40 && (opcode & 7) < 6) return run_binary();
    if (opcode >= 0x50 && opcode <= 0x57) return push(state_.registers[in_.reg]);
    if (opcode >= 0x58 && opcode <= 0x5f) return pop(in_.reg);
    if (opcode >= 0x70 && opcode <= 0x7f) return branch();
    if (opcode >= 0xb8 && opcode <= 0xbf) return set(in_.reg, in_.immediate);
    switch (opcode) {
      case 0x63: return in_.wide ? extend(4, true) : refuse();
      case 0x68:
      case 0x6a: return push(in_.immediate);
      case 0x69:
      case 0x6b: return set(in_.reg, arithmetic().multiply_signed(operand(), in_.immediate));
      case 0x8d: return set(in_.reg, address());
      case 0x90: return in_.reg == X::rax ? void() : refuse();
      case 0x98: return set(X::rax, Arithmetic::sign_extend(get(X::rax), size_ / 2));
      case 0x99: return set(X::rdx, Arithmetic::sign_extend(get(X::rax), size_) >> 63);
      case 0xc3: pop(X::rip); return jump(state_.registers[X::rip]);
      case 0xc9: state_.registers[X::rsp] = state_.registers[X::rbp]; return pop(X::rbp);
      case 0xe8: push(state_.registers[X::rip]); [[fallthrough]];
      case 0xe9:
      case 0xeb: return jump(state_.registers[X::rip] + in_.immediate);
      default: return run_paired();
    }
  }

  // The opcodes whose low bit chooses between a byte and the operand size.
  void run_paired() {
    if ((in_.opcode & 1) == 0) size_ = 1;
    switch (in_.opcode | 1) {
      case 0x81:
      case 0x83: return combine_into_operand(in_.extension, in_.immediate);
      case 0x85: return test(operand(), get(in_.reg));
      case 0x89: return set_operand(get(in_.reg));
      case 0x8b: return set(in_.reg, operand());
      case 0xa9: return test(get(X::rax), in_.immediate);
      case 0xc1: return shift(in_.immediate);
      case 0xc7: return in_.extension == 0 ? set_operand(in_.immediate) : refuse();
      case 0xd1: return shift(1);
      case 0xd3: return shift(state_.registers[X::rcx]);
      case 0xf7: return run_group_3();
      case 0xff: return run_group_5();
      default: return refuse();
    }
  }

  void run_binary() {
    const unsigned operation = in_.opcode >> 3;
    if ((in_.opcode & 1) == 0) size_ = 1;
    if ((in_.opcode & 7) < 2) return combine_into_operand(operation, get(in_.reg));
    const bool has_immediate = (in_.opcode & 4) != 0;
    const uint8_t target = has_immediate ? uint8_t{X::rax} : in_.reg;
    const uint64_t result = arithmetic().apply(operation, get(target), has_immediate ? in_.immediate : operand());
    if (operation != Arithmetic::compare) set(target, result);
  }

  void run_group_3() {
    uint64_t high = 0;
    switch (in_.extension) {
      case 0: return test(operand(), in_.immediate);
      case 2: return set_operand(~operand());
      case 3: return set_operand(arithmetic().apply(Arithmetic::subtract, 0, operand()));
      case 4:
        if (size_ == 1) return refuse();
        set(X::rax, arithmetic().multiply_unsigned(get(X::rax), operand(), high));
        return set(X::rdx, high);
      default: return refuse();
    }
  }

  void run_group_5() {
    if (in_.extension < 2) return set_operand(arithmetic().count(operand(), in_.extension == 1));
    if (in_.extension % 2 != 0) return refuse();  // far
    size_ = 8;
    const uint64_t value = operand();
    if (in_.extension != 4) push(in_.extension == 2 ? state_.registers[X::rip] : value);
    if (in_.extension != 6) jump(value);
  }

  void run_0f() {
    const uint8_t opcode = in_.opcode;
    if (opcode >= 0x80 && opcode <= 0x8f) return branch();
    if (opcode >= 0x40 && opcode <= 0x4f) {
      const uint64_t value = operand();  // read, and so able to fault, whatever the condition
      return set(in_.reg, arithmetic().holds(opcode) ? value : get(in_.reg));
    }
    if (opcode >= 0x90 && opcode <= 0x9f) {
      size_ = 1;
      return set_operand(arithmetic().holds(opcode) ? 1 : 0);
    }
    switch (opcode) {
      case 0x1f: return;
      case 0xaf: return set(in_.reg, arithmetic().multiply_signed(get(in_.reg), operand()));
      case 0xb6:
      case 0xb7:
      case 0xbe:
      case 0xbf: return extend(1 + (opcode & 1), opcode >= 0xbe);
      default: return refuse();
    }
  }

  void combine_into_operand(unsigned operation, uint64_t right) {
    const uint64_t result = arithmetic().apply(operation, operand(), right);
    if (operation != Arithmetic::compare) set_operand(result);
  }

  void test(uint64_t left, uint64_t right) { arithmetic().apply(Arithmetic::bit_and, left, right); }

  void shift(uint64_t count) {
    count &= size_ == 8 ? 63 : 31;
    const bool is_common = in_.extension != 2 && in_.extension != 3 && in_.extension != 6;
    if (!is_common || count == 0 || count >= 8 * size_) return refuse();
    set_operand(arithmetic().shift(in_.extension, operand(), static_cast<unsigned>(count)));
  }

  void extend(unsigned from_size, bool is_signed) {
    const unsigned to_size = size_;
    size_ = from_size;
    const uint64_t value = operand();
    size_ = to_size;
    set(in_.reg, is_signed ? Arithmetic::sign_extend(value, from_size) : value);
  }

  void branch() { jump(state_.registers[X::rip] + (arithmetic().holds(in_.opcode) ? in_.immediate : 0)); }

  // A jump to an address that is not canonical faults at the jump.
  void jump(uint64_t target) {
    if (in_.short_operand || target >> 47 != 0) refuse();
    state_.registers[X::rip] = target;
  }

  void push(uint64_t value) {
    if (in_.short_operand) refuse();
    store(state_.registers[X::rsp] -= 8, 8, value);
  }

  void pop(uint8_t reg) {
    const uint64_t value = load(state_.registers[X::rsp], 8);
    if (in_.short_operand) refuse();
    state_.registers[X::rsp] += 8;
    state_.registers[reg] = value;
  }

  uint64_t address() const {
    const auto value = [&](uint8_t reg) { return reg == no_register ? 0 : state_.registers[reg]; };
    return value(in_.rip_relative ? uint8_t{X::rip} : in_.base) + value(in_.index) * in_.scale + in_.displacement;
  }

  uint64_t operand() { return in_.rm != no_register ? get(in_.rm) : load(address(), size_); }
  void set_operand(uint64_t value) { in_.rm != no_register ? set(in_.rm, value) : store(address(), size_, value); }

  uint64_t get(uint8_t reg) {
    const bool is_high_byte = size_ == 1 && !has_rex_ && reg >= X::rsi && reg <= X::rsp;
    if (is_high_byte) refuse();
    return arithmetic().truncate(state_.registers[reg]);
  }

  void set(uint8_t reg, uint64_t value) {
    const uint64_t kept = size_ < 4 ? state_.registers[reg] ^ get(reg) : 0;
    state_.registers[reg] = kept | arithmetic().truncate(value);
  }

  uint64_t load(uint64_t from, unsigned size) {
    uint64_t value = 0;
    if (ok_ && !memory_.load(from, size, value)) refuse();
    return value;
  }

  void store(uint64_t to, unsigned size, uint64_t value) {
    store_address_ = to;
    store_size_ = size;
    stored_ = value;
  }

  Arithmetic arithmetic() { return {size_, state_.flags}; }
  void refuse() { ok_ = false; }

  const Encoding& in_;
  bool has_rex_;
  Processor state_;
  InterpretedMemory& memory_;
  unsigned size_;  // of the operands, in bytes
  bool ok_ = true;
  unsigned store_size_ = 0;
  uint64_t store_address_ = 0;
  uint64_t stored_ = 0;
};

}  // namespace

bool interpret(const Region& code, Processor& processor, InterpretedMemory& memory) {
  constexpr uint64_t alignment_check = 1 << 18;
  const uint64_t pc = processor.registers[X::rip];
  Encoding encoding;
  if (!parse(code, pc, encoding) || encoding.vector || encoding.map > 1 || (processor.flags & alignment_check) != 0) {
    return false;
  }
  if (code.matches(pc, "\xf3\x0f\x1e\xfa")) {  // endbr64
    processor.registers[X::rip] += encoding.length;
    return true;
  }
  // Any prefix but these lies where the opcode is expected.
  const uint8_t* byte = code.from(pc).data;
  while (*byte == 0x66 || *byte == 0x2e || *byte == 0x3e) ++byte;
  const bool has_rex = (*byte & 0xf0) == 0x40;
  if (byte[has_rex ? 1 : 0] != (encoding.map == 0 ? encoding.opcode : 0x0f)) return false;
  return Execution(encoding, has_rex, processor, memory).run(processor);
}

}  // namespace unspool::x86_64
