#include "audit/check/row_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "audit/tables/machine.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"
#include "unwind/tables/expression.h"

namespace unspool::check {
namespace {

std::string expression_text(const Region& expressions, int32_t position) {
  constexpr uint64_t max_shown = 256;  // one expression may hold for any number of rows
  const Region bytes = expression_at(expressions, position);
  return fmt::format("expr({}{})", to_hex({bytes.data, std::min(bytes.size, max_shown)}),
                     bytes.size > max_shown ? "..." : "");
}

std::string cfa_text(uint16_t machine, const CfaRule& cfa, const Region& expressions) {
  switch (cfa.kind) {
    case CfaRule::Kind::none: break;
    case CfaRule::Kind::register_offset: return fmt::format("{}{:+}", register_text(machine, cfa.base), cfa.offset);
    case CfaRule::Kind::loaded:
      return fmt::format("[{}{:+}]{:+}", register_text(machine, cfa.base), cfa.operand, cfa.offset);
    case CfaRule::Kind::expression: return expression_text(expressions, cfa.operand);
  }
  return "undefined";
}

std::string rule_text(uint16_t machine, const Rule& rule, const Region& expressions) {
  switch (rule.kind) {
    case Rule::Kind::same_value: return "same";
    case Rule::Kind::undefined: break;
    case Rule::Kind::at_cfa: return fmt::format("[cfa{:+}]", rule.operand);
    case Rule::Kind::is_cfa: return fmt::format("cfa{:+}", rule.operand);
    case Rule::Kind::at_register: return fmt::format("[{}{:+}]", register_text(machine, rule.base), rule.operand);
    case Rule::Kind::is_register:
      return register_text(machine, rule.base) + (rule.operand != 0 ? fmt::format("{:+}", rule.operand) : "");
    case Rule::Kind::at_expression: return "[" + expression_text(expressions, rule.operand) + "]";
    case Rule::Kind::is_expression: return expression_text(expressions, rule.operand);
  }
  return "undefined";
}

}  // namespace

template <class RowType>
std::string row_text(uint16_t machine, const RowType& row) {
  std::string text = "cfa=" + cfa_text(machine, row.cfa, row.expressions);
  for (unsigned column = 0; column < RowType::columns; ++column) {
    if (!row.has_rule(column)) continue;
    text += fmt::format(" {}={}", column == row.return_column ? "ra" : register_text(machine, column),
                        rule_text(machine, row.rule(column), row.expressions));
  }
  if (!row.has_rule(row.return_column) && row.return_column != audit::Machine::of(machine).return_column) {
    text += " ra=" + register_text(machine, row.return_column);
  }
  return row.return_address_signed ? text + " signed" : text;
}

template std::string row_text(uint16_t, const Row&);
template std::string row_text(uint16_t, const WideRow&);

}  // namespace unspool::check
