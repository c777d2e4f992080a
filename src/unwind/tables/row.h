#pragma once

// A row of call frame information (CFI), to which every source of rules lowers. Registers have their DWARF numbers, and
// [x] is the word in memory at x.

#include <cstdint>
#include <type_traits>

#include "unwind/bytes/region.h"

namespace unspool {

// The canonical frame address: the caller's stack pointer just before the call.
struct CfaRule {
  enum class Kind : uint8_t {
    none,
    register_offset,  // base + offset
    loaded,           // [base + operand] + offset
    expression,       // the value of the expression at `operand`
  };

  Kind kind = Kind::none;
  uint8_t base = 0;
  int32_t offset = 0;
  int32_t operand = 0;

  bool is_offset_from(unsigned reg) const { return kind == Kind::register_offset && base == reg; }
};

// Where the caller's value of one register is.
struct Rule {
  enum class Kind : uint8_t {
    same_value,     // still in the register
    undefined,      // lost
    at_cfa,         // [CFA + operand]
    is_cfa,         // CFA + operand
    at_register,    // [base + operand]
    is_register,    // base + operand
    at_expression,  // [the value of the expression at `operand`], which starts with the CFA on its stack
    is_expression,  // that value itself
  };

  Kind kind;
  uint8_t base;
  int32_t operand;

  bool operator==(const Rule&) const = default;
};

template <unsigned Columns>
class BasicRow {
 public:
  __extension__ using Mask = std::conditional_t<(Columns <= 32), uint32_t, unsigned __int128>;
  static constexpr unsigned columns = Columns;

  CfaRule cfa;
  uint8_t return_column = 0;
  bool signal_frame = false;           // the caller was interrupted: its pc is no return address
  bool return_address_signed = false;  // AArch64 pointer authentication
  bool describes_all_saves = true;     // if not, callee-saved registers without a rule are lost
  int32_t arguments_size = 0;          // pushed for a call, and popped by the runtime if the call throws
  Region expressions;                  // holds each expression, as a length and its bytes, at its rule's operand

  // The columns that have a rule of their own.
  Mask specified() const { return specified_; }
  bool has_rule(unsigned column) const { return column < Columns && (specified_ >> column & 1) != 0; }
  Rule rule(unsigned column) const { return has_rule(column) ? rules_[column] : Rule{Rule::Kind::same_value, 0, 0}; }
  bool is_outermost() const { return rule(return_column).kind == Rule::Kind::undefined; }

  // A column past the last is of no use for unwinding, and is dropped.
  constexpr void set(uint64_t column, Rule rule) {
    if (column >= Columns) return;
    specified_ |= Mask{1} << column;
    rules_[column] = rule;
  }

  void unset(uint64_t column) {
    if (column < Columns) specified_ &= ~(Mask{1} << column);
  }

  constexpr void reset(unsigned new_return_column) {
    cfa = {};
    return_column = static_cast<uint8_t>(new_return_column);
    signal_frame = false;
    return_address_signed = false;
    describes_all_saves = true;
    arguments_size = 0;
    specified_ = 0;
  }

 private:
  Mask specified_ = 0;
  Rule rules_[Columns];  // valid only where specified, so that starting a row costs nothing
};

// The general registers of every supported architecture.
using Row = BasicRow<32>;

// With the vector registers too, for listings.
using WideRow = BasicRow<128>;

enum class TableError : uint8_t {
  none,
  not_covered,
  bad_index,
  bad_length,
  bad_cie,
  bad_pointer,
  bad_opcode,
  bad_operand,
  bad_nesting,
  left_to_runtime,
};

constexpr const char* describe(TableError error) {
  switch (error) {
    case TableError::none: return "no error";
    case TableError::not_covered: return "no entry covers the address";
    case TableError::bad_index: return "the search table does not match its entries";
    case TableError::bad_length: return "its length does not fit";
    case TableError::bad_cie: return "its CIE is missing, damaged, too long or of an unknown kind";
    case TableError::bad_pointer: return "an address in it cannot be decoded";
    case TableError::bad_opcode: return "it has an unknown CFA opcode";
    case TableError::bad_operand: return "an operand is cut short or out of range";
    case TableError::bad_nesting: return "its remember_state and restore_state do not pair, or nest too deeply";
    case TableError::left_to_runtime: return "only the state of its language's runtime leads to its caller";
  }
  return "unknown error";
}

}  // namespace unspool
