// This file is compiled once for each architecture, which UNSPOOL_ARCH names.

#include "unwind/follow_code.h"

#include <new>

#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/nearby_code.h"
#include "unwind/symbolic.h"

namespace unspool {
namespace {

// Chooses the way at each branch: the other one than last time. That leaves every loop and, over several paths from
// the start, reaches all of a function, with one bit a branch and no state to save for backtracking.
class BranchRotor {
 public:
  bool take(uint64_t address) {
    const uint64_t bit = address * 0x9e3779b97f4a7c15 >> 55;
    taken_next_[bit / 64] ^= uint64_t{1} << bit % 64;
    return (taken_next_[bit / 64] >> bit % 64 & 1) == 0;
  }

 private:
  uint64_t taken_next_[8] = {};
};

template <class Arch>
class Follower {
 public:
  Follower(const Region& code, const Position& frame, FollowLimits limits, Row& row)
      : code_(code), frame_(frame), row_(row), limits_(limits) {}

  Confidence search() {
    if constexpr (has_link_register<Arch>)
      starts_in_frame_ = !frame_.interrupted || is_inside_frame<Arch>(code_, frame_.pc);
    for (unsigned path = 0; path < limits_.paths && limits_.instructions > 0; ++path) {
      const bool had_a_choice = follow_path();
      if (best_ >= Confidence::likely || !had_a_choice) break;
    }
    return best_;
  }

 private:
  static constexpr uint64_t stop = 0;

  bool follow_path() {
    machine_.reset();
    confidence_ = Confidence::certain;
    called_aligned_ = !frame_.interrupted && has_alignment(machine_.value(Arch::sp), 0);
    shrank_stack_ = false;
    if constexpr (has_link_register<Arch>) {
      if (frame_.interrupted) {
        recall_lead_in();
      } else {
        machine_.forget(Arch::return_column);
      }
      shrank_stack_ = frame_.interrupted && has_just_shrunk_stack();
    }
    bool had_a_choice = false;
    Instruction instruction;
    for (uint64_t address = frame_.pc; address != stop && limits_.instructions > 0; --limits_.instructions) {
      if (!Arch::decode(code_, address, instruction)) break;
      if (!had_a_choice && address == frame_.pc && instruction.flow == Flow::branch_unequal) {
        recall_comparison(instruction);
      }
      const Symbol sp_before = machine_.value(Arch::sp);
      machine_.execute(instruction);
      note_sp_change(sp_before);
      had_a_choice |= instruction.is_branch();
      address = successor(instruction, address + instruction.length);
    }
    return had_a_choice;
  }

  // The size of a large frame is put in a register first, and sp moves by that. And a prologue may set fp before it
  // saves, by sp, what the epilogue loads by fp.
  void recall_lead_in() {
    constexpr int longest_lead = 24;
    Instruction instruction;
    uint64_t start = frame_.pc;
    for (int count = 0; count < longest_lead; ++count) {
      const uint64_t before = Arch::previous_instruction(code_, start);
      if (!Arch::decode(code_, before, instruction) || !runs_on(instruction)) break;
      start = before;
    }
    for (uint64_t at = start; at < frame_.pc && Arch::decode(code_, at, instruction); at += instruction.length) {
      machine_.execute(instruction);
    }
    machine_.restart();
  }

  bool has_just_shrunk_stack() const {
    Instruction instruction;
    uint64_t at = frame_.pc;
    for (int count = 0; count < 8 && Arch::decode(code_, at = Arch::previous_instruction(code_, at), instruction);
         ++count) {
      if (instruction.flow != Flow::next) break;
      for (unsigned i = 0; i < instruction.operation_count; ++i) {
        const Operation& operation = instruction.operations[i];
        if (operation.reg == Arch::sp && operation.kind == Operation::Kind::set)
          return operation.base == Arch::sp && operation.offset > 0;
      }
    }
    return false;
  }

  // At the branch that closes a stack-probing loop, the comparison that says where sp will end has already been made.
  // To spare the stack it decodes into `last`, which holds that branch before and after.
  void recall_comparison(Instruction& last) {
    const uint64_t loop_start = last.target;
    constexpr uint64_t longest_probe_loop = 32;
    if (frame_.pc - loop_start > longest_probe_loop) return;
    for (uint64_t at = loop_start; at < frame_.pc && Arch::decode(code_, at, last); at += last.length) {
      const bool compares = last.operation_count == 1 && last.operations[0].kind == Operation::Kind::compare;
      if (compares && at + last.length == frame_.pc) machine_.execute(last);
    }
    Arch::decode(code_, frame_.pc, last);
  }

  uint64_t successor(const Instruction& instruction, uint64_t next) {
    switch (instruction.flow) {
      case Flow::next:
      case Flow::system_call: return next;
      case Flow::jump: return instruction.target;
      case Flow::branch:
      case Flow::branch_unequal:
        if (rotor_.take(next - frame_.pc)) return instruction.target;
        if (instruction.flow == Flow::branch_unequal) machine_.assume_compared_equal();
        return next;
      case Flow::call:
      case Flow::call_indirect:
        called_aligned_ |= has_alignment(machine_.value(Arch::sp), 0);
        machine_.return_from_call();
        return assume(Confidence::likely) ? next : stop;
      case Flow::ret: conclude(confidence_, instruction.jump_register); return stop;
      case Flow::jump_through_slot: conclude(confidence_); return stop;
      case Flow::jump_table: return assume(Confidence::guessed) ? next : stop;
      case Flow::jump_indirect: return jump_indirect(instruction.jump_register, next);
      case Flow::trap: break;
    }
    return stop;
  }

  // A tail call comes after the frame is taken down, with sp aligned as at a function's entry, and with the
  // caller's values in the callee-saved registers.
  uint64_t jump_indirect(uint8_t through, uint64_t next) {
    if (through != no_register && (Arch::callee_saved >> through & 1) != 0) {
      return assume(Confidence::guessed) ? next : stop;
    }
    if constexpr (has_link_register<Arch>) return jump_indirect_with_link(next);
    if (!assume(Confidence::likely)) return stop;
    if (shrank_stack_ || has_alignment(machine_.value(Arch::sp), Arch::call_push_size)) {
      conclude(shrank_stack_ ? confidence_ : lesser(confidence_, Confidence::guessed));
      return stop;
    }
    conclude(Confidence::weak);
    assume(Confidence::guessed);
    return next;
  }

  // Here sp is always aligned, and tells nothing.
  uint64_t jump_indirect_with_link(uint64_t next) {
    int64_t rise = 0;
    const bool has_moved_sp = !machine_.value(Arch::sp).distance_from(Symbol::of(Arch::sp), rise) || rise != 0;
    if (shrank_stack_) {
      if (rise > 0 || assume(Confidence::likely)) conclude(confidence_);
      return stop;
    }
    if (!assume(Confidence::guessed)) return stop;
    if (starts_in_frame_ || has_moved_sp || !machine_.value(Arch::return_column).is_known()) return next;
    conclude(Confidence::weak);
    return stop;
  }

  bool assume(Confidence at_most) {
    confidence_ = lesser(confidence_, at_most);
    return !limits_.only_certain;
  }

  static Confidence lesser(Confidence left, Confidence right) { return left < right ? left : right; }

  void note_sp_change(const Symbol& before) {
    int64_t distance = 0;
    if (machine_.value(Arch::sp).distance_from(before, distance) && distance != 0) shrank_stack_ = distance > 0;
  }

  // Whether `address` is known to lie `below` bytes under a multiple of the stack's alignment.
  bool has_alignment(const Symbol& address, int64_t below) const {
    int64_t distance = 0;
    return address.distance_from(Symbol::of(Arch::sp), distance) &&
           (frame_.sp + distance + below) % Arch::stack_alignment == 0;
  }

  // The path has left the function. Turn the machine's state into a row, if it makes sense as one.
  void conclude(Confidence confidence, uint8_t link = Arch::return_column) {
    if (confidence <= best_) return;
    Symbol cfa = machine_.value(Arch::sp).plus(Arch::call_push_size);
    Symbol return_address;
    if constexpr (has_link_register<Arch>) {
      return_address = machine_.value(link);
    } else {
      return_address = machine_.read(machine_.value(Arch::sp));
      // Code that drops or adds arguments moves the return address first. Its old place is what marks the frame.
      const Symbol slot = return_address.source();
      if (slot.loads == 0 && (slot.base == Arch::sp || slot.base == Arch::fp)) cfa = slot.plus(Arch::call_push_size);
    }
    if (!is_sound_frame(cfa, return_address)) return;

    best_ = confidence;
    row_.reset(Arch::return_column);
    row_.cfa = cfa.loads == 0 ? CfaRule{CfaRule::Kind::register_offset, cfa.base, cfa.offset, 0}
                              : CfaRule{CfaRule::Kind::loaded, cfa.base, cfa.addend, cfa.offset};
    for (unsigned reg = 0; reg < SymbolicMachine<Arch>::general_registers; ++reg) {
      if (reg == Arch::sp || reg == Arch::return_column || machine_.value(reg) == Symbol::of(reg)) continue;
      row_.set(reg, (Arch::callee_saved >> reg & 1) != 0 ? rule_for(machine_.value(reg), cfa) : lost);
    }
    if (return_address != Symbol::of(Arch::return_column)) row_.set(Arch::return_column, rule_for(return_address, cfa));
  }

  bool is_sound_frame(const Symbol& cfa, const Symbol& return_address) const {
    if (!cfa.comes_from_register() || cfa.loads > 1) return false;
    const Rule rule = rule_for(return_address, cfa);
    const bool in_frame = rule.kind == Rule::Kind::at_cfa && rule.operand < 0;
    int64_t size = 0;
    const bool has_size = cfa.distance_from(Symbol::of(Arch::sp), size);
    // A switch of contexts loads sp first, and then goes where the saved context says.
    if (rule.kind == Rule::Kind::at_register) return has_size && size == 0 && confidence_ == Confidence::certain;
    if (!in_frame && (rule.kind != Rule::Kind::is_register || rule.operand != 0)) return false;
    if (!has_size) return true;
    if (starts_in_frame_ && size == 0 && confidence_ < Confidence::likely)
      return false;  // it ran into the next function
    // Past a call that never returns lies the next function, which then seems to return with a misaligned stack.
    return size + rule.operand >= 0 && (!called_aligned_ || has_alignment(cfa, 0));
  }

  static constexpr Rule lost = {Rule::Kind::undefined, 0, 0};

  static Rule rule_for(const Symbol& value, const Symbol& cfa) {
    if (!value.comes_from_register()) return lost;
    if (value.loads == 0) return {Rule::Kind::is_register, value.base, value.offset};
    const Symbol slot = value.source();
    int64_t distance = 0;
    if (slot.distance_from(cfa, distance)) return {Rule::Kind::at_cfa, 0, static_cast<int32_t>(distance)};
    return slot.is_known() && slot.loads == 0 ? Rule{Rule::Kind::at_register, slot.base, slot.offset} : lost;
  }

  const Region& code_;
  const Position& frame_;
  Row& row_;
  FollowLimits limits_;
  Confidence best_ = Confidence::none;
  Confidence confidence_ = Confidence::certain;  // of the current path
  bool starts_in_frame_ = false;                 // known only with a link register
  bool called_aligned_ = false;
  bool shrank_stack_ = false;  // at the path's last change to sp
  BranchRotor rotor_;
  SymbolicMachine<Arch> machine_;
};

}  // namespace

template <class Arch>
Confidence follow_code(const Region& code, const Position& frame, FollowLimits limits, Row& row,
                       FollowerSpace<Arch>& space) {
  static_assert(sizeof(Follower<Arch>) <= sizeof space);
  return (new (space.bytes) Follower<Arch>(code, frame, limits, row))->search();
}

template <class Arch>
bool is_in_entry_stub(const Region& code, uint64_t entry, uint64_t address) {
  constexpr uint64_t longest_stub = 128;
  if (entry == 0 || address - entry >= longest_stub) return false;
  Instruction instruction;
  bool follows_call = false;
  for (uint64_t at = entry; Arch::decode(code, at, instruction); at += instruction.length) {
    if (address < at + instruction.length) return true;
    if (instruction.flow != Flow::next && !instruction.is_call()) break;
    // The stub may end with a call to the function that follows it.
    if (instruction.flow == Flow::call && instruction.target > at && instruction.target <= address) break;
    // Or with a call to abort(), straight after the one that runs the program.
    if (has_link_register<Arch> && follows_call && instruction.is_call()) break;
    follows_call = instruction.is_call();
  }
  return false;
}

template Confidence follow_code<UNSPOOL_ARCH>(const Region&, const Position&, FollowLimits, Row&,
                                              FollowerSpace<UNSPOOL_ARCH>&);
template bool is_in_entry_stub<UNSPOOL_ARCH>(const Region&, uint64_t, uint64_t);

}  // namespace unspool
