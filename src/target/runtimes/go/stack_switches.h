#pragma once

// Where a walk of a Go thread goes on after a frame that no row describes.

#include <cstdint>
#include <optional>
#include <span>

#include "target/memory.h"
#include "target/runtimes/go/code.h"
#include "target/stack.h"
#include "unwind/frame.h"

namespace unspool::target::go {

// Whether the last frame, if it has switched stacks, has left every goroutine behind. The one that called it may
// already run on another thread, so the stack is complete.
bool ends_in_scheduler(std::span<const StackFrame> frames);

// For one walk. A function that writes sp may have switched stacks or not, so each place where its frame could be is
// tried. One counts only if it holds a return address that follows a call to that very function.
class StackSwitches {
 public:
  StackSwitches(const Snapshot& snapshot, Memory& memory) : snapshot_(snapshot), memory_(memory) { adopt(snapshot.go); }

  // The caller of the last frame of a stack that is cut. If there is none, the stack may get a better ending.
  std::optional<Frame> find_caller(Stack& stack);

 private:
  struct Callee {
    Code code;
    StackFrame frame;
    binary::go::FrameLayout layout;
  };

  void adopt(const GoThread& thread);
  void find_thread(const Callee& callee);
  std::optional<Frame> caller_if_at(const Callee& callee, uint64_t sp) const;
  std::optional<Frame> returning_caller_if_at(const Callee& callee, uint64_t sp) const;
  std::optional<Frame> interrupted_caller(const Callee& callee) const;
  std::optional<Frame> caller_of_callback(const Callee& callee, Stack& stack);
  std::optional<Frame> caller_on_other_stack(const Callee& callee);
  std::optional<Frame> growing_function(const Callee& callee, Stack& stack);

  bool has_link_register() const { return snapshot_.machine != EM_X86_64; }

  const Snapshot& snapshot_;
  Memory& memory_;
  GoThread thread_ = {};
  uint64_t goroutine_sp_ = 0;  // where the goroutine left its stack for the next switch that the walk will meet
  uint64_t system_sp_ = 0;     // the same for the system stack
};

}  // namespace unspool::target::go
