#include "unwind/tables/expression.h"

#include "unwind/bytes/cursor.h"

namespace unspool {
namespace {

enum Opcode : uint8_t {
  op_addr = 0x03,
  op_deref = 0x06,
  op_const1u = 0x08,  // then 1s, 2u, 2s, 4u, 4s and 8u
  op_const8s = 0x0f,
  op_constu = 0x10,
  op_consts = 0x11,
  op_dup = 0x12,
  op_drop = 0x13,
  op_over = 0x14,
  op_pick = 0x15,
  op_swap = 0x16,
  op_rot = 0x17,
  op_abs = 0x19,
  op_and = 0x1a,
  op_div = 0x1b,
  op_minus = 0x1c,
  op_mod = 0x1d,
  op_mul = 0x1e,
  op_neg = 0x1f,
  op_not = 0x20,
  op_or = 0x21,
  op_plus = 0x22,
  op_plus_uconst = 0x23,
  op_shl = 0x24,
  op_shr = 0x25,
  op_shra = 0x26,
  op_xor = 0x27,
  op_bra = 0x28,
  op_eq = 0x29,
  op_ge = 0x2a,
  op_gt = 0x2b,
  op_le = 0x2c,
  op_lt = 0x2d,
  op_ne = 0x2e,
  op_skip = 0x2f,
  op_lit0 = 0x30,
  op_reg0 = 0x50,
  op_breg0 = 0x70,
  op_regx = 0x90,
  op_bregx = 0x92,
  op_deref_size = 0x94,
  op_nop = 0x96,
};

class Evaluator {
 public:
  Evaluator(const Region& expression, const FrameContext& frame)
      : expression_(expression), cursor_(expression), frame_(frame) {}

  EvaluationError run(const uint64_t* cfa, uint64_t& result) {
    if (cfa != nullptr) push(*cfa);
    for (unsigned steps = 0; !cursor_.at_end(); ++steps) {
      if (steps == max_expression_steps) return EvaluationError::malformed;
      execute(cursor_.u8());
    }
    result = pop();
    return cursor_.ok() ? EvaluationError::none : error_;
  }

 private:
  void execute(uint8_t opcode) {
    if (opcode >= op_const1u && opcode <= op_const8s) {
      const unsigned size = 1U << (opcode - op_const1u) / 2;
      push((opcode & 1) != 0 ? cursor_.signed_integer(size) : cursor_.unsigned_integer(size));
    } else if (opcode >= op_lit0 && opcode < op_reg0) {
      push(opcode - op_lit0);
    } else if (opcode >= op_reg0 && opcode < op_breg0) {
      push(register_value(opcode - op_reg0));
    } else if (opcode >= op_breg0 && opcode < op_regx) {
      push_register_plus_offset(opcode - op_breg0);
    } else {
      execute_named(opcode);
    }
  }

  void execute_named(uint8_t opcode) {
    switch (opcode) {
      case op_nop: break;
      case op_addr: push(cursor_.u64() + frame_.load_bias()); break;
      case op_constu: push(cursor_.uleb()); break;
      case op_consts: push(cursor_.sleb()); break;
      case op_regx: push(register_value(cursor_.uleb())); break;
      case op_bregx: push_register_plus_offset(cursor_.uleb()); break;
      case op_deref: push(load(pop(), sizeof(uint64_t))); break;
      case op_deref_size: push(load(pop(), cursor_.u8())); break;
      case op_dup: push(pick(0)); break;
      case op_over: push(pick(1)); break;
      case op_pick: push(pick(cursor_.u8())); break;
      case op_drop: pop(); break;
      case op_swap: sink_top(1); break;
      case op_rot: sink_top(2); break;
      case op_abs: push(static_cast<int64_t>(pick(0)) < 0 ? -pop() : pop()); break;
      case op_neg: push(-pop()); break;
      case op_not: push(~pop()); break;
      case op_plus_uconst: push(pop() + cursor_.uleb()); break;
      case op_skip: jump(true); break;
      case op_bra: jump(pop() != 0); break;
      default: {
        const uint64_t right = pop();
        push(combine(opcode, pop(), right));
      }
    }
  }

  uint64_t combine(uint8_t opcode, uint64_t left, uint64_t right) {
    const auto signed_left = static_cast<int64_t>(left);
    const auto signed_right = static_cast<int64_t>(right);
    if ((opcode == op_div || opcode == op_mod) && right == 0) return fail(EvaluationError::malformed);
    switch (opcode) {
      case op_and: return left & right;
      case op_or: return left | right;
      case op_xor: return left ^ right;
      case op_plus: return left + right;
      case op_minus: return left - right;
      case op_mul: return left * right;
      case op_div: return signed_right == -1 ? -left : signed_left / signed_right;  // INT64_MIN / -1 would trap
      case op_mod: return left % right;
      case op_shl: return right < 64 ? left << right : 0;
      case op_shr: return right < 64 ? left >> right : 0;
      case op_shra: return signed_left >> (right < 64 ? right : 63);
      case op_eq: return signed_left == signed_right ? 1 : 0;
      case op_ne: return signed_left != signed_right ? 1 : 0;
      case op_ge: return signed_left >= signed_right ? 1 : 0;
      case op_gt: return signed_left > signed_right ? 1 : 0;
      case op_le: return signed_left <= signed_right ? 1 : 0;
      case op_lt: return signed_left < signed_right ? 1 : 0;
      default: return fail(EvaluationError::malformed);
    }
  }

  void jump(bool taken) {
    const auto distance = cursor_.read<int16_t>();
    if (!taken || !cursor_.ok()) return;
    const uint64_t position = cursor_.address() + distance - expression_.address;
    cursor_ = Cursor(expression_);
    cursor_.skip(position);
  }

  void push_register_plus_offset(uint64_t number) {
    const int64_t offset = cursor_.sleb();
    push(register_value(number) + offset);
  }

  uint64_t register_value(uint64_t number) {
    uint64_t value = 0;
    return frame_.read_register(number, value) ? value : fail(EvaluationError::unknown_register);
  }

  uint64_t load(uint64_t address, unsigned size) {
    if (size == 0 || size > sizeof(uint64_t) || !cursor_.ok()) return fail(EvaluationError::malformed);
    uint64_t word = 0;
    if (!frame_.read_word(address, word)) return fail(EvaluationError::unreadable_memory);
    return word & UINT64_MAX >> (64 - size * 8);
  }

  void push(uint64_t value) {
    if (depth_ < max_expression_depth) {
      stack_[depth_++] = value;
    } else {
      fail(EvaluationError::malformed);
    }
  }

  uint64_t pop() { return depth_ > 0 ? stack_[--depth_] : fail(EvaluationError::malformed); }
  uint64_t pick(unsigned index) {
    return index < depth_ ? stack_[depth_ - 1 - index] : fail(EvaluationError::malformed);
  }

  // Moves the top entry beneath the `count` entries below it.
  void sink_top(unsigned count) {
    if (count >= depth_) {
      fail(EvaluationError::malformed);
      return;
    }
    for (unsigned i = depth_ - 1; i > depth_ - 1 - count; --i) {
      const uint64_t upper = stack_[i];
      stack_[i] = stack_[i - 1];
      stack_[i - 1] = upper;
    }
  }

  // Ends the run, keeping the first error.
  uint64_t fail(EvaluationError error) {
    if (cursor_.ok()) error_ = error;
    cursor_.fail();
    return 0;
  }

  const Region& expression_;
  Cursor cursor_;
  const FrameContext& frame_;
  EvaluationError error_ = EvaluationError::malformed;
  unsigned depth_ = 0;
  uint64_t stack_[max_expression_depth];
};

}  // namespace

Region expression_at(const Region& expressions, int32_t position) {
  Cursor cursor(expressions.from(expressions.address + position));
  return cursor.take(cursor.uleb());
}

EvaluationError evaluate_expression(const Region& expression, const FrameContext& frame, const uint64_t* cfa,
                                    uint64_t& result) {
  Evaluator evaluator(expression, frame);
  return evaluator.run(cfa, result);
}

bool is_load_plus_constant(const Region& expression, unsigned base, int32_t& offset, int32_t& addend) {
  Cursor cursor(expression);
  if (cursor.u8() != op_breg0 + base || __builtin_add_overflow(cursor.sleb(), 0, &offset) || cursor.u8() != op_deref) {
    return false;
  }
  addend = 0;
  if (!cursor.at_end() && (cursor.u8() != op_plus_uconst || __builtin_add_overflow(cursor.uleb(), 0, &addend)))
    return false;
  return cursor.ok() && cursor.at_end();
}

}  // namespace unspool
