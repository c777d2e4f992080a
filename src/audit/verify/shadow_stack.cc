#include "audit/verify/shadow_stack.h"

#include <algorithm>

namespace unspool::verify {

std::vector<StackFrame> TrueStack::frames() const {
  std::vector<StackFrame> all = {innermost};
  for (const Caller* caller = callers; caller != nullptr; caller = caller->next) all.push_back(caller->frame);
  return all;
}

bool TrueStack::has_caller(const Caller* wanted) const {
  const Caller* caller = callers;
  while (caller != nullptr && caller != wanted) caller = caller->next;
  return caller == wanted;
}

const Caller* CallHistory::record(const StackFrame& frame, const Caller* next) {
  const Caller*& latest = latest_[{frame.pc, frame.sp}];
  if (latest == nullptr || latest->next != next || latest->frame != frame) {
    latest = &callers_->emplace_back(Caller{frame, next});
  }
  return latest;
}

const Caller* CallHistory::find(const StackFrame& frame) const {
  const auto found = latest_.find({frame.pc, frame.sp});
  return found == latest_.end() ? nullptr : found->second;
}

const Caller* CallHistory::find_just_before(const StackFrame& frame) const {
  constexpr uint64_t farthest = 64;
  for (auto call = latest_.lower_bound({frame.pc - farthest, 0});
       call != latest_.end() && call->first.first <= frame.pc; ++call) {
    if (call->first.second == frame.sp) return call->second;
  }
  return nullptr;
}

ShadowStack::Move ShadowStack::advance(const Instruction& executed, uint64_t pc, uint64_t sp) {
  const StackFrame before = std::exchange(stack_.innermost, {pc, sp, true});
  const uint64_t next = before.pc + executed.length;
  Move move = Move::ordinary;
  switch (executed.flow) {
    case Flow::call:
    case Flow::call_indirect: push({next, before.sp, false}); break;
    case Flow::ret:
    case Flow::jump_indirect:
    case Flow::jump_through_slot:
      if (returns_to_caller()) {
        stack_.callers = stack_.callers->next;
      } else if (executed.flow == Flow::ret || jump_leaves_frame()) {
        move = transfer(executed.flow != Flow::ret && replaced_sp_ != 0);
      }
      break;
    case Flow::system_call:
      // Only the return from a signal changes sp. The handler may have changed where it leads.
      if (sp != before.sp && stack_.callers != nullptr && stack_.callers->frame.interrupted) {
        stack_.callers = stack_.callers->next;
      }
      return move;
    default:
      if (replaces_sp(executed)) replaced_sp_ = before.sp;
      return move;
  }
  replaced_sp_ = 0;
  return move;
}

void ShadowStack::enter_function(uint64_t return_address) {
  if (return_address == 0 && machine_.has_link_register()) return;  // it is itself the root of its stack
  push({return_address, stack_.innermost.sp + machine_.call_push_size, false});
}

void ShadowStack::enter_handler(const StackFrame& interrupted, uint64_t pc, uint64_t sp, uint64_t return_address) {
  push(interrupted);
  stack_.innermost = {pc, sp, true};
  enter_function(return_address);
}

void ShadowStack::assume(std::span<const StackFrame> callers) {
  std::for_each(callers.rbegin(), callers.rend(), [&](const StackFrame& frame) { push(frame); });
}

bool ShadowStack::returns_to_caller() const {
  const Caller* caller = stack_.callers;
  return caller != nullptr && caller->frame.pc == stack_.innermost.pc && caller->frame.sp == stack_.innermost.sp;
}

// Otherwise it is a tail call or a computed goto, and neither changes the callers.
bool ShadowStack::jump_leaves_frame() const {
  constexpr uint64_t largest_frame = 8 << 20;
  const uint64_t sp = stack_.innermost.sp;
  if (stack_.callers != nullptr && sp + machine_.call_push_size > stack_.callers->frame.sp) return true;
  if (machine_.has_link_register() && sp == replaced_sp_) return history_->find(stack_.innermost) != nullptr;
  return sp < replaced_sp_ && (replaced_sp_ - sp > largest_frame || resumed_call() != nullptr);
}

// With a link register, swapcontext() may call setcontext() and be resumed a little after that call.
const Caller* ShadowStack::resumed_call() const {
  const Caller* exact = history_->find(stack_.innermost);
  return exact == nullptr && machine_.has_link_register() ? history_->find_just_before(stack_.innermost) : exact;
}

ShadowStack::Move ShadowStack::transfer(bool jumps_with_loaded_sp) {
  if (const Caller* resumed = resumed_call()) {
    stack_.callers = resumed->next;
    return Move::transfer;
  }
  const uint64_t sp = stack_.innermost.sp;
  const Caller* innermost = stack_.callers;
  if (innermost != nullptr && sp + machine_.call_push_size == innermost->frame.sp && !machine_.has_link_register()) {
    return Move::ordinary;  // a tail call by push and return
  }
  // A landing pad starts with the sp of its frame's call, less any arguments. A fiber's stack may lie inside a frame
  // too, but starts as a function does.
  // Calls through a link register push no arguments and leave sp aligned. There only the way of arriving tells.
  const bool is_as_after_call = machine_.has_link_register() || sp % machine_.stack_alignment != 0;
  const bool may_be_throw = !machine_.has_link_register() || !jumps_with_loaded_sp;
  for (const Caller* caller = innermost; may_be_throw && caller != nullptr; caller = caller->next) {
    const bool is_inside = caller->next != nullptr && caller->frame.sp < sp && sp < caller->next->frame.sp;
    if (caller->frame.sp == sp || (is_inside && !is_as_after_call)) {
      stack_.callers = caller->next;
      return Move::transfer;
    }
  }
  stack_.callers = nullptr;
  return Move::new_stack;
}

bool ShadowStack::replaces_sp(const Instruction& instruction) const {
  return std::ranges::any_of(instruction.effects(), [&](const Operation& operation) {
    const bool copies = operation.kind == Operation::Kind::set && operation.base != machine_.sp;
    return operation.reg == machine_.sp && (copies || operation.kind == Operation::Kind::load);
  });
}

}  // namespace unspool::verify
