#include "audit/tables/frame_rule.h"

#include <optional>

#include "unwind/bytes/cursor.h"
#include "unwind/tables/expression.h"

namespace unspool::audit {
namespace {

using Kind = Rule::Kind;

constexpr Rule any_expression = {Kind::is_expression, 0, 0};

// The rule for an expression's value, if that is register + n or [register + n].
Rule value_of(const Region& expression) {
  constexpr uint8_t op_deref = 0x06;
  constexpr uint8_t op_breg0 = 0x70;
  Cursor cursor(expression);
  const auto base = static_cast<uint8_t>(cursor.u8() - op_breg0);
  const auto offset = static_cast<int64_t>(cursor.sleb());
  const bool loads = !cursor.at_end();
  if (base >= 32 || offset != static_cast<int32_t>(offset) || (loads && cursor.u8() != op_deref)) return any_expression;
  if (!cursor.ok() || !cursor.at_end()) return any_expression;
  return {loads ? Kind::at_register : Kind::is_register, base, static_cast<int32_t>(offset)};
}

Rule plain_rule(const Row& row, unsigned column) {
  const Rule rule = row.rule(column);
  if (rule.kind != Kind::is_expression && rule.kind != Kind::at_expression) return rule;
  const Rule value = value_of(expression_at(row.expressions, rule.operand));
  if (rule.kind == Kind::is_expression) return value;
  return value.kind == Kind::is_register ? Rule{Kind::at_register, value.base, value.operand} : any_expression;
}

Rule plain_cfa(const Row& row) {
  switch (row.cfa.kind) {
    case CfaRule::Kind::none: break;
    case CfaRule::Kind::register_offset: return {Kind::is_register, row.cfa.base, row.cfa.offset};
    case CfaRule::Kind::loaded:
      return row.cfa.offset == 0 ? Rule{Kind::at_register, row.cfa.base, row.cfa.operand} : any_expression;
    case CfaRule::Kind::expression: return value_of(expression_at(row.expressions, row.cfa.operand));
  }
  return {Kind::undefined, 0, 0};
}

FrameRule reduce(const Machine& machine, const Row& row) {
  FrameRule rule;
  if (row.is_outermost()) return rule;
  rule.cfa = plain_cfa(row);
  rule.return_address = plain_rule(row, row.return_column);
  if (rule.return_address.kind == Kind::same_value && row.return_column != machine.return_column) {
    rule.return_address = {Kind::is_register, row.return_column, 0};
  }
  rule.fp = plain_rule(row, machine.fp);
  const Rule sp = plain_rule(row, machine.sp);
  rule.sp_is_cfa = !row.has_rule(machine.sp) || sp == Rule{Kind::is_cfa, 0, 0} || sp == rule.cfa;
  rule.return_address_signed = row.return_address_signed;
  rule.signal_frame = row.signal_frame;
  return rule;
}

// A frame of which only sp and pc are known.
class Probe final : public FrameContext {
 public:
  Probe(const Machine& machine, uint64_t sp, uint64_t address, uint64_t bias)
      : machine_(machine), sp_(sp), address_(address), bias_(bias) {}

  bool read_register(uint64_t number, uint64_t& value) const override {
    value = number == machine_.sp ? sp_ : address_ + bias_;
    return number == machine_.sp || number == machine_.pc;
  }
  bool read_word(uint64_t /*address*/, uint64_t& /*value*/) const override { return false; }
  uint64_t load_bias() const override { return bias_; }

  std::optional<int32_t> distance_from_sp(const Region& expression) const {
    uint64_t value = 0;
    if (evaluate_expression(expression, *this, nullptr, value) != EvaluationError::none) return std::nullopt;
    const auto distance = static_cast<int64_t>(value - sp_);
    if (distance != static_cast<int32_t>(distance)) return std::nullopt;
    return static_cast<int32_t>(distance);
  }

 private:
  const Machine& machine_;
  uint64_t sp_;
  uint64_t address_;
  uint64_t bias_;
};

// The n for which the expression is sp + n at `address`. The two probes differ in every bit that an sp or a load bias
// can have, so an expression that aligns sp, or that depends on where the file is loaded, gives none.
std::optional<int32_t> offset_from_sp(const Machine& machine, const Region& expression, uint64_t address) {
  const std::optional<int32_t> low = Probe(machine, 0, address, 0).distance_from_sp(expression);
  const Probe high(machine, 0x7fff'ffff'ffff, address, 0x7fff'ffff'f000);
  return low && low == high.distance_from_sp(expression) ? low : std::nullopt;
}

void append(const RuleSpan& span, std::vector<RuleSpan>& spans) {
  if (!spans.empty() && spans.back().end == span.start && spans.back().rule == span.rule) {
    spans.back().end = span.end;
  } else {
    spans.push_back(span);
  }
}

}  // namespace

void append_rules(const Machine& machine, flow::AddressRange code, const Row& row, std::vector<RuleSpan>& spans) {
  const FrameRule rule = reduce(machine, row);
  if (rule.cfa == any_expression && row.cfa.kind == CfaRule::Kind::expression) {
    const Region expression = expression_at(row.expressions, row.cfa.operand);
    FrameRule evaluated = rule;
    evaluated.depends_on_pc = true;
    for (; code.start < code.end; ++code.start) {
      const std::optional<int32_t> offset = offset_from_sp(machine, expression, code.start);
      if (!offset) break;
      evaluated.cfa = {Kind::is_register, machine.sp, *offset};
      append({{code.start, code.start + 1}, evaluated}, spans);
    }
  }
  if (code.start < code.end) append({code, rule}, spans);
}

}  // namespace unspool::audit
