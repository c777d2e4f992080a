#pragma once

// Recognising the end of a throw, a longjmp and a switch of fibers, where the tables do not give the true callers.
//
// The function that enters an exception's handler has its saved registers and return address overwritten with the
// handler's, and then leaves through its own epilogue. From the first of those writes its CFI leads somewhere
// plausible and wrong.

#include <bit>
#include <cstdint>

#include "unwind/bytes/region.h"
#include "unwind/tables/row.h"

namespace unspool {

// Ordinary functions have a rule for neither.
template <class Arch>
bool mentions_exception_registers(const Row& row) {
  return (row.specified() & Arch::exception_registers) != 0;
}

// With both in its frame, a function's epilogue can hand an exception to its handler.
template <class Arch>
bool saves_exception_registers(const Row& row) {
  for (uint32_t rest = Arch::exception_registers; rest != 0; rest &= rest - 1) {
    const Rule rule = row.rule(std::countr_zero(rest));
    if (rule.kind != Rule::Kind::at_cfa || rule.operand >= 0) return false;
  }
  return true;
}

// For a pc in such a function: whether it has nothing left to decide before it moves sp to the handler's frame. Each
// phase before that ends with a test of its result, so from there some branch leads to a call.
template <class Arch>
bool must_reach_handler(const Region& code, uint64_t pc);

// Whether the code leaves its function with no further branch or call.
template <class Arch>
bool runs_straight_out(const Region& code, uint64_t pc);

// Where calls use a link register, the rows of that epilogue forget each register as it is loaded. This gives the
// address of its last change to sp, by a register's value, if the code runs straight there or has just done so; or 0.
template <class Arch>
uint64_t final_move_of_sp(const Region& code, uint64_t pc);

// With a link register: whether a longjmp or its like has loaded that register, and sp is still to come. Its row may
// instead make the saved context the CFA, which is no sp at all.
template <class Arch>
bool is_between_two_stacks(const Region& code, uint64_t pc, const Row& row);

}  // namespace unspool
