// This file is compiled once for each architecture, which UNSPOOL_ARCH names.

#include "unwind/non_local_jump.h"

#include <span>

#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/row_forms.h"

namespace unspool {
namespace {

// Whether sp gets a value that is no fixed distance from sp or fp. The registers in `constants` hold such distances.
template <class Arch>
bool computes_sp(const Instruction& instruction, uint32_t constants = 0) {
  for (const Operation& operation : instruction.effects()) {
    if (operation.reg != Arch::sp) continue;
    if (operation.kind == Operation::Kind::add && (constants >> operation.base & 1) == 0) return true;
    if (operation.kind == Operation::Kind::set && operation.base != Arch::sp && operation.base != Arch::fp) return true;
  }
  return false;
}

uint32_t constants_after(const Instruction& instruction, uint32_t constants) {
  constants &= instruction.is_call() ? 0 : ~instruction.written();
  for (const Operation& operation : instruction.effects()) {
    if (operation.kind == Operation::Kind::set && operation.base == no_register) constants |= 1U << operation.reg;
  }
  return constants;
}

bool leaves(const Instruction& instruction) {
  return instruction.flow == Flow::ret || instruction.flow == Flow::jump_indirect;
}

// The return or indirect jump that the code runs into, or 0.
template <class Arch>
uint64_t exit_ahead(const Region& code, uint64_t pc, bool passes_branches) {
  constexpr int longest_epilogue = 48;
  Instruction instruction;
  for (int count = 0; count < longest_epilogue && Arch::decode(code, pc, instruction); ++count) {
    if (leaves(instruction)) return pc;
    if (!instruction.falls_through() || (instruction.is_branch() && !passes_branches)) break;
    pc += instruction.length;
  }
  return 0;
}

// The addresses to decode from, each once, as distances from the first.
class Starts {
 public:
  bool add(int32_t distance) {
    for (const int32_t known : std::span(distances_, count_)) {
      if (known == distance) return true;
    }
    if (count_ == capacity) return false;
    distances_[count_++] = distance;
    return true;
  }

  bool take(int32_t& distance) {
    if (taken_ == count_) return false;
    distance = distances_[taken_++];
    return true;
  }

 private:
  static constexpr unsigned capacity = 12;

  int32_t distances_[capacity] = {};
  unsigned count_ = 1;
  unsigned taken_ = 0;
};

}  // namespace

template <class Arch>
bool must_reach_handler(const Region& code, uint64_t pc) {
  int budget = 512;  // in instructions
  bool has_branched = false;
  bool reaches_handler = false;
  Starts starts;
  Instruction instruction;
  for (int32_t start = 0; starts.take(start);) {
    bool has_computed_sp = false;
    uint32_t constants = 0;  // an ordinary return may share the epilogue, and add zero to sp
    for (uint64_t at = pc + start;; at += instruction.length) {
      if (--budget < 0 || !Arch::decode(code, at, instruction)) return false;
      if (has_branched && instruction.is_call()) return false;
      has_computed_sp = computes_sp<Arch>(instruction, constants) || (has_computed_sp && !instruction.is_call());
      constants = constants_after(instruction, constants);
      has_branched |= instruction.is_branch();
      const bool has_target = instruction.is_branch() || instruction.flow == Flow::jump;
      if (has_target && !starts.add(static_cast<int32_t>(instruction.target - pc))) return false;
      if (!instruction.falls_through() && !instruction.is_call()) break;
    }
    // With a shadow stack the way out is a jump, which comes a little after sp has moved.
    const bool has_moved_before = !has_link_register<Arch> && instruction.flow == Flow::jump_indirect && !has_branched;
    reaches_handler |= (leaves(instruction) && has_computed_sp) || has_moved_before;
  }
  return reaches_handler;
}

template <class Arch>
bool runs_straight_out(const Region& code, uint64_t pc) {
  return exit_ahead<Arch>(code, pc, false) != 0;
}

template <class Arch>
uint64_t final_move_of_sp(const Region& code, uint64_t pc) {
  if constexpr (has_link_register<Arch>) {
    const uint64_t exit = exit_ahead<Arch>(code, pc, true);
    const uint64_t last = Arch::previous_instruction(code, exit);
    Instruction instruction;
    if (exit != 0 && Arch::decode(code, last, instruction) && computes_sp<Arch>(instruction)) return last;
  }
  return 0;
}

template <class Arch>
bool is_between_two_stacks(const Region& code, uint64_t pc, const Row& row) {
  if (!is_entry_row<Arch>(row)) {
    return row.cfa.kind == CfaRule::Kind::register_offset && !has_cfa_on_stack<Arch>(row) && row.cfa.offset == 0 &&
           row.rule(row.return_column).kind == Rule::Kind::same_value && !row.has_rule(Arch::sp);
  }
  constexpr int max_saved_registers = 16;
  Instruction instruction;
  for (int count = 0; count < max_saved_registers && Arch::decode(code, pc, instruction); ++count) {
    if (instruction.flow != Flow::next || instruction.operation_count == 0) break;
    const Operation& operation = instruction.operations[0];
    if (operation.kind != Operation::Kind::load || operation.reg == Arch::return_column) break;
    if (operation.reg == Arch::sp) return true;
    pc += instruction.length;
  }
  return false;
}

template bool is_between_two_stacks<UNSPOOL_ARCH>(const Region&, uint64_t, const Row&);
template bool must_reach_handler<UNSPOOL_ARCH>(const Region&, uint64_t);
template bool runs_straight_out<UNSPOOL_ARCH>(const Region&, uint64_t);
template uint64_t final_move_of_sp<UNSPOOL_ARCH>(const Region&, uint64_t);

}  // namespace unspool
