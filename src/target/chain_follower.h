#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "target/remote_code.h"
#include "target/runtimes/go/skipped_callers.h"
#include "target/snapshot.h"
#include "target/stack.h"

namespace unspool::target {

// Turns a call chain into frames, and holds it against the unwind tables. A chain of frame pointers skips the caller of
// any code that has no frame record just then, and runs on into garbage where the register has another use.
class ChainFollower {
 public:
  // What the code at an address has done with the frame pointer.
  enum class Framing : uint8_t {
    record,
    record_of_interrupt,  // its return address is an instruction that is yet to run
    no_record,
    in_link_register,
    signal_return,
    unknown,
    outermost,
  };

  explicit ChainFollower(Stack& stack) : stack_(stack), frames_(stack.frames) {}

  // Extends the stack, which is as far as the walker got with the snapshot, and has at least the leaf.
  void follow(RemoteCode& code, const Snapshot& snapshot, StackSource source, const Stack& chain);

 private:
  template <class Arch>
  Ending follow_records(RemoteCode& code, std::span<const StackFrame> chain, uint64_t link);
  template <class Arch>
  Framing framing_of_last_frame(RemoteCode& code);

  void add(RemoteCode& code, uint64_t address, Method method);

  Stack& stack_;
  std::vector<StackFrame>& frames_;
  go::SkippedCallers skipped_go_callers_;
  std::unordered_map<uint64_t, Framing> framings_;  // by key in a module, doubled, plus 1 for an interrupted pc
};

}  // namespace unspool::target
