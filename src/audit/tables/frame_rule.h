#pragma once

// DWARF's rows cut down to what a stack trace needs, with their expressions turned into plain rules where possible.

#include <cstdint>
#include <vector>

#include "audit/tables/machine.h"
#include "binary/flow/function_table.h"
#include "unwind/tables/row.h"

namespace unspool::audit {

// A rule that is still an expression has operand 0. An outermost frame has no other rule.
struct FrameRule {
  Rule cfa = {Rule::Kind::undefined, 0, 0};  // or is_register, at_register or is_expression
  Rule return_address = {Rule::Kind::undefined, 0, 0};
  Rule fp = {Rule::Kind::same_value, 0, 0};
  bool sp_is_cfa = true;
  bool return_address_signed = false;
  bool signal_frame = false;
  bool depends_on_pc = false;  // the CFA is what an expression gives at these addresses, as in a PLT

  bool is_outermost() const { return return_address.kind == Rule::Kind::undefined; }
  bool has_cfa_on(uint8_t base) const { return cfa.kind == Rule::Kind::is_register && cfa.base == base; }
  bool operator==(const FrameRule&) const = default;
};

struct RuleSpan : flow::AddressRange {
  FrameRule rule;
};

// Adds the rules of a row that holds over `code`. One that equals the last, and touches it, extends it.
void append_rules(const Machine& machine, flow::AddressRange code, const Row& row, std::vector<RuleSpan>& spans);

}  // namespace unspool::audit
