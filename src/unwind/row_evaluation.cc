#include "unwind/row_evaluation.h"

namespace unspool {
namespace {

EvaluationError load(const FrameContext& frame, uint64_t& address_then_value) {
  const bool readable = frame.read_word(address_then_value, address_then_value);
  return readable ? EvaluationError::none : EvaluationError::unreadable_memory;
}

EvaluationError register_plus(const FrameContext& frame, unsigned number, int32_t offset, uint64_t& value) {
  if (!frame.read_register(number, value)) return EvaluationError::unknown_register;
  value += offset;
  return EvaluationError::none;
}

}  // namespace

EvaluationError evaluate_cfa(const Row& row, const FrameContext& frame, uint64_t& cfa) {
  switch (row.cfa.kind) {
    case CfaRule::Kind::none: break;
    case CfaRule::Kind::register_offset: return register_plus(frame, row.cfa.base, row.cfa.offset, cfa);
    case CfaRule::Kind::expression:
      return evaluate_expression(expression_at(row.expressions, row.cfa.operand), frame, nullptr, cfa);
    case CfaRule::Kind::loaded: {
      EvaluationError error = register_plus(frame, row.cfa.base, row.cfa.operand, cfa);
      if (error == EvaluationError::none) error = load(frame, cfa);
      cfa += row.cfa.offset;
      return error;
    }
  }
  return EvaluationError::malformed;
}

EvaluationError evaluate_register(const Row& row, unsigned column, const FrameContext& frame, uint64_t cfa,
                                  uint64_t& value) {
  using Kind = Rule::Kind;
  const Rule rule = row.rule(column);
  EvaluationError error = EvaluationError::none;
  switch (rule.kind) {
    case Kind::undefined: return EvaluationError::unknown_register;
    case Kind::same_value: return register_plus(frame, column, 0, value);
    case Kind::at_cfa:
    case Kind::is_cfa: value = cfa + rule.operand; break;
    case Kind::at_register:
    case Kind::is_register: error = register_plus(frame, rule.base, rule.operand, value); break;
    case Kind::at_expression:
    case Kind::is_expression:
      error = evaluate_expression(expression_at(row.expressions, rule.operand), frame, &cfa, value);
      break;
  }
  const bool in_memory =
      rule.kind == Kind::at_cfa || rule.kind == Kind::at_register || rule.kind == Kind::at_expression;
  return error == EvaluationError::none && in_memory ? load(frame, value) : error;
}

}  // namespace unspool
