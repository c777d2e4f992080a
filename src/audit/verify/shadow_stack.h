#pragma once

// The true stack of a stepped thread, kept from the calls, returns and jumps that it executes. It knows nothing of
// unwind tables or of the unwinder.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "audit/tables/machine.h"
#include "unwind/arch/instruction.h"

namespace unspool::verify {

struct StackFrame {
  uint64_t pc = 0;
  uint64_t sp = 0;
  bool interrupted = false;  // pc is the next instruction to run; otherwise it is a return address

  bool operator==(const StackFrame&) const = default;
};

// A frame that waits for its callee. It never changes, so a pointer to one is a whole stack.
struct Caller {
  StackFrame frame;
  const Caller* next = nullptr;
};

struct TrueStack {
  StackFrame innermost;
  const Caller* callers = nullptr;

  std::vector<StackFrame> frames() const;  // innermost first
  bool has_caller(const Caller* wanted) const;
};

// The latest call made from each pc and sp of a process. longjmp() and setcontext() go back to one of these. A copy
// serves a forked child.
class CallHistory {
 public:
  const Caller* record(const StackFrame& frame, const Caller* next);
  const Caller* find(const StackFrame& frame) const;
  const Caller* find_just_before(const StackFrame& frame) const;  // with the same sp

 private:
  std::shared_ptr<std::deque<Caller>> callers_ = std::make_shared<std::deque<Caller>>();
  std::map<std::pair<uint64_t, uint64_t>, const Caller*> latest_;
};

class ShadowStack {
 public:
  enum class Move : uint8_t {
    ordinary,
    transfer,   // to a frame that waited: a longjmp, a throw or a switch of fibers
    new_stack,  // into a fiber's first function; tell enter_function() where that would return to
  };

  ShadowStack(audit::Machine machine, std::shared_ptr<CallHistory> history, const TrueStack& start)
      : machine_(machine), history_(std::move(history)), stack_(start) {}

  const TrueStack& stack() const { return stack_; }
  const std::shared_ptr<CallHistory>& history() const { return history_; }

  // The instruction at the innermost pc has run, and left the thread at `pc` and `sp`.
  Move advance(const Instruction& executed, uint64_t pc, uint64_t sp);

  // The thread is at the first instruction of a function that no call instruction led to.
  void enter_function(uint64_t return_address);

  // The same for a signal's handler, which is at `pc` and `sp`.
  void enter_handler(const StackFrame& interrupted, uint64_t pc, uint64_t sp, uint64_t return_address);

  // Takes callers, innermost first, as given, without having seen their calls.
  void assume(std::span<const StackFrame> callers);

 private:
  void push(const StackFrame& frame) { stack_.callers = history_->record(frame, stack_.callers); }
  bool returns_to_caller() const;
  bool jump_leaves_frame() const;
  const Caller* resumed_call() const;
  Move transfer(bool jumps_with_loaded_sp);
  bool replaces_sp(const Instruction& instruction) const;

  audit::Machine machine_;
  std::shared_ptr<CallHistory> history_;
  TrueStack stack_;
  uint64_t replaced_sp_ = 0;  // what sp was before it was loaded, if no call, return or indirect jump has come since
};

}  // namespace unspool::verify
