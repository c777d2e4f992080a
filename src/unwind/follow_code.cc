// This file is compiled once for each architecture, which UNSPOOL_ARCH names.

#include "unwind/follow_code.h"

#include <algorithm>
#include <new>
#include <optional>

#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/frame_state.h"
#include "unwind/nearby_code.h"

namespace unspool {
namespace {

// Chooses the way at each branch: the other one than last time. That leaves every loop and, over several paths from
// the start, reaches all of a function, with one bit a branch and no state to save for backtracking.
class BranchChooser {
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
  using State = FrameState<Arch, Start::any_instruction>;
  using Value = SymbolicValue;

 public:
  Follower(const Region& code, const Frame& frame, FollowLimits limits, Row& row)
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
    state_.reset();
    confidence_ = Confidence::certain;
    called_aligned_ = !frame_.interrupted && has_alignment(state_.sp(), 0);
    shrank_stack_ = false;
    if constexpr (has_link_register<Arch>) {
      if (frame_.interrupted) {
        replay_lead_in();
      } else {
        state_.clobber(Arch::return_column);
      }
      shrank_stack_ = frame_.interrupted && has_just_shrunk_stack();
    }
    bool had_a_choice = false;
    Instruction instruction;
    for (uint64_t address = frame_.pc; address != stop && limits_.instructions > 0; --limits_.instructions) {
      if (!Arch::decode(code_, address, instruction)) break;
      if (!had_a_choice && address == frame_.pc && instruction.flow == Flow::branch_unequal) {
        replay_comparison(instruction);
      }
      const Value sp_before = state_.sp();
      state_.execute(instruction);
      track_sp_change(sp_before);
      had_a_choice |= instruction.is_branch();
      address = successor(instruction, address + instruction.length);
    }
    return had_a_choice;
  }

  // The size of a large frame is put in a register first, and sp moves by that. And a prologue may set fp before it
  // saves, by sp, what the epilogue loads by fp.
  void replay_lead_in() {
    constexpr int longest_lead = 24;
    Instruction instruction;
    uint64_t start = frame_.pc;
    for (int count = 0; count < longest_lead; ++count) {
      const uint64_t before = Arch::previous_instruction(code_, start);
      if (!Arch::decode(code_, before, instruction) || !instruction.falls_through()) break;
      start = before;
    }
    for (uint64_t at = start; at < frame_.pc && Arch::decode(code_, at, instruction); at += instruction.length) {
      state_.execute(instruction);
    }
    state_.restart();
  }

  bool has_just_shrunk_stack() const {
    Instruction instruction;
    uint64_t at = frame_.pc;
    for (int count = 0; count < 8 && Arch::decode(code_, at = Arch::previous_instruction(code_, at), instruction);
         ++count) {
      if (instruction.flow != Flow::next) break;
      for (const Operation& operation : instruction.effects()) {
        if (operation.reg == Arch::sp && operation.kind == Operation::Kind::set)
          return operation.base == Arch::sp && operation.offset > 0;
      }
    }
    return false;
  }

  // At the branch that closes a stack-probing loop, the comparison that says where sp will end has already been made.
  // To spare the stack it decodes into `last`, which holds that branch before and after.
  void replay_comparison(Instruction& last) {
    const uint64_t loop_start = last.target;
    constexpr uint64_t longest_probe_loop = 32;
    if (frame_.pc - loop_start > longest_probe_loop) return;
    for (uint64_t at = loop_start; at < frame_.pc && Arch::decode(code_, at, last); at += last.length) {
      const bool compares = last.operation_count == 1 && last.operations[0].kind == Operation::Kind::compare;
      if (compares && at + last.length == frame_.pc) state_.execute(last);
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
        if (branches_.take(next - frame_.pc)) return instruction.target;
        if (instruction.flow == Flow::branch_unequal) state_.assume_compared_equal();
        return next;
      case Flow::call:
      case Flow::call_indirect:
        called_aligned_ |= has_alignment(state_.sp(), 0);
        state_.return_from_call();
        return assume(Confidence::likely) ? next : stop;
      case Flow::ret: make_row(confidence_, instruction.jump_register); return stop;
      case Flow::jump_through_slot: make_row(confidence_); return stop;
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
    if (shrank_stack_ || has_alignment(state_.sp(), Arch::call_push_size)) {
      make_row(shrank_stack_ ? confidence_ : std::min(confidence_, Confidence::guessed));
      return stop;
    }
    make_row(Confidence::weak);
    assume(Confidence::guessed);
    return next;
  }

  // Here sp is always aligned, and tells nothing.
  uint64_t jump_indirect_with_link(uint64_t next) {
    const std::optional<int64_t> rise = state_.sp().distance_from(initial_sp());
    if (shrank_stack_) {
      if (rise.value_or(0) > 0 || assume(Confidence::likely)) make_row(confidence_);
      return stop;
    }
    if (!assume(Confidence::guessed)) return stop;
    if (starts_in_frame_ || !state_.has_initial_sp() || state_.value(Arch::return_column).is_opaque()) return next;
    make_row(Confidence::weak);
    return stop;
  }

  bool assume(Confidence at_most) {
    confidence_ = std::min(confidence_, at_most);
    return !limits_.only_certain;
  }

  static Value initial_sp() { return Value::of_register(Arch::sp); }

  void track_sp_change(Value before) {
    if (const int64_t rise = state_.sp().distance_from(before).value_or(0); rise != 0) shrank_stack_ = rise > 0;
  }

  // Whether `address` is known to lie `below` bytes under a multiple of the stack's alignment.
  bool has_alignment(Value address, int64_t below) const {
    return address.is_offset_from(Arch::sp) && (frame_.sp + address.offset() + below) % Arch::stack_alignment == 0;
  }

  // The path has left the function. Turn the state into a row, if it makes sense as one.
  void make_row(Confidence confidence, uint8_t link = Arch::return_column) {
    if (confidence <= best_) return;
    Value cfa = state_.sp().plus(Arch::call_push_size);
    Value return_address;
    if constexpr (has_link_register<Arch>) {
      return_address = state_.value(link);
    } else {
      return_address = state_.load(state_.sp());
      // Code that drops or adds arguments moves the return address first. Its old slot is what marks the frame.
      const Value slot = return_address.load_address();
      if (slot.is_offset_from(Arch::sp) || slot.is_offset_from(Arch::fp)) cfa = slot.plus(Arch::call_push_size);
    }
    if (!is_sound_frame(cfa, return_address)) return;

    best_ = confidence;
    row_.reset(Arch::return_column);
    row_.cfa = cfa.loads() == 0 ? CfaRule{CfaRule::Kind::register_offset, cfa.base(), cfa.offset(), 0}
                                : CfaRule{CfaRule::Kind::loaded, cfa.base(), cfa.addend(), cfa.offset()};
    for (unsigned reg = 0; reg < State::general_registers; ++reg) {
      if (reg == Arch::sp || reg == Arch::return_column || state_.value(reg) == Value::of_register(reg)) continue;
      row_.set(reg, (Arch::callee_saved >> reg & 1) != 0 ? rule_for(state_.value(reg), cfa) : lost);
    }
    if (return_address != Value::of_register(Arch::return_column))
      row_.set(Arch::return_column, rule_for(return_address, cfa));
  }

  bool is_sound_frame(Value cfa, Value return_address) const {
    if (!cfa.has_base() || cfa.loads() > 1) return false;
    const Rule rule = rule_for(return_address, cfa);
    const bool in_frame = rule.kind == Rule::Kind::at_cfa && rule.operand < 0;
    const std::optional<int64_t> size = cfa.distance_from(initial_sp());
    // A switch of contexts loads sp first, and then goes where the saved context says.
    if (rule.kind == Rule::Kind::at_register) return size == 0 && confidence_ == Confidence::certain;
    if (!in_frame && (rule.kind != Rule::Kind::is_register || rule.operand != 0)) return false;
    if (!size) return true;
    if (starts_in_frame_ && size == 0 && confidence_ < Confidence::likely)
      return false;  // it ran into the next function
    // Past a call that never returns lies the next function, which then seems to return with a misaligned stack.
    return *size + rule.operand >= 0 && (!called_aligned_ || has_alignment(cfa, 0));
  }

  static constexpr Rule lost = {Rule::Kind::undefined, 0, 0};

  static Rule rule_for(Value value, Value cfa) {
    if (!value.has_base()) return lost;
    if (value.loads() == 0) return {Rule::Kind::is_register, value.base(), value.offset()};
    const Value slot = value.load_address();
    if (const auto distance = slot.distance_from(cfa)) return {Rule::Kind::at_cfa, 0, static_cast<int32_t>(*distance)};
    return slot.is_register_plus_offset() ? Rule{Rule::Kind::at_register, slot.base(), slot.offset()} : lost;
  }

  const Region& code_;
  const Frame& frame_;
  Row& row_;
  FollowLimits limits_;
  Confidence best_ = Confidence::none;
  Confidence confidence_ = Confidence::certain;  // of the current path
  bool starts_in_frame_ = false;                 // known only with a link register
  bool called_aligned_ = false;
  bool shrank_stack_ = false;  // at the path's last change to sp
  BranchChooser branches_;
  State state_;
};

}  // namespace

template <class Arch>
Confidence follow_code(const Region& code, const Frame& frame, FollowLimits limits, Row& row,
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

template Confidence follow_code<UNSPOOL_ARCH>(const Region&, const Frame&, FollowLimits, Row&,
                                              FollowerSpace<UNSPOOL_ARCH>&);
template bool is_in_entry_stub<UNSPOOL_ARCH>(const Region&, uint64_t, uint64_t);

}  // namespace unspool
