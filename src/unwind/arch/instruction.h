#pragma once

// What one instruction does to the stack, the general registers and the flow of control, in terms that every
// architecture shares. Following code, checking tables and stepping a program all use it.

#include <cstdint>
#include <span>

namespace unspool {

// As a base it stands for zero; as a stored value, for data that is in no general register.
constexpr uint8_t no_register = 0xff;

// Operations act on whole 64-bit registers, which have their DWARF numbers.
struct Operation {
  enum class Kind : uint8_t {
    set,       // reg = base + offset
    add,       // reg += base
    subtract,  // reg -= base
    load,      // reg = [base + offset]
    store,     // [base + offset] = reg
    compare,   // reg against base; a branch that follows may find them equal
  };

  Kind kind;
  uint8_t reg;
  uint8_t base;
  int64_t offset;
};

enum class Flow : uint8_t {
  next,
  branch,             // to the target or the next instruction
  branch_unequal,     // the same, going on only if the last comparison found its operands equal
  jump,               // to the target
  call,               // to the target; the return address is not among the operations
  call_indirect,      // with a fixed slot that holds the callee as its target, or else 0
  ret,                // popping the return address is not among the operations
  jump_through_slot,  // a tail call, as in a PLT; the target is the slot
  jump_table,         // to a case of a switch
  jump_indirect,      // a tail call or a computed goto: the instruction does not say which
  system_call,
  trap,  // nothing follows
};

// What an instruction does to the signature on the address in the link register.
enum class Signing : uint8_t { none, signs, authenticates };

struct Instruction {
  uint64_t target;
  uint32_t clobbered;  // registers that, after the operations, hold values that they do not describe
  uint8_t length;
  Flow flow;
  uint8_t jump_register;  // that holds the target of an indirect jump or a return, if one does
  uint8_t operation_count;
  Signing signing;
  Operation operations[3];

  void reset(uint8_t new_length) {
    target = 0;
    clobbered = 0;
    length = new_length;
    flow = Flow::next;
    jump_register = no_register;
    operation_count = 0;
    signing = Signing::none;
  }

  void append(Operation::Kind kind, uint8_t reg, uint8_t base, int64_t offset = 0) {
    operations[operation_count++] = {kind, reg, base, offset};
  }

  std::span<const Operation> effects() const { return {operations, operation_count}; }

  // Without what a callee does.
  uint32_t written() const {
    uint32_t registers = clobbered;
    for (const Operation& operation : effects()) {
      if (operation.kind < Operation::Kind::store) registers |= 1U << operation.reg;
    }
    return registers;
  }

  bool is_call() const { return flow == Flow::call || flow == Flow::call_indirect; }
  bool is_branch() const { return flow == Flow::branch || flow == Flow::branch_unequal; }
  bool falls_through() const { return flow == Flow::next || flow == Flow::system_call || is_branch(); }
};

struct PathToJump;

// Case i of a switch is at base + scale * entry i.
struct JumpTable {
  uint64_t address = 0;
  uint64_t base = 0;
  uint8_t entry_size = 0;
  uint32_t count = 0;  // 0 if the table or its size was not found
  uint8_t scale = 1;
  bool is_signed = true;
};

}  // namespace unspool
