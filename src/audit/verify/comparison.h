#pragma once

// Checking the unwinder's answers against the true stack.

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "audit/verify/shadow_stack.h"
#include "unwind/outcome.h"

namespace unspool::target {
class AddressSpace;
}

namespace unspool::verify {

struct Answer {
  std::vector<StackFrame> frames;  // innermost first
  std::vector<Method> methods;     // of each frame
  Ending ending = Ending::complete;
  bool depends_on_caches = false;  // a walk without them gives another answer
};

enum class Verdict : uint8_t {
  right,  // every frame's pc and sp, and the ending
  cut,    // true frames, and marked as incomplete
  wrong,  // a false frame, a short stack called complete, or an answer that depends on the caches
  // The only excuse is that a longjmp, a throw or a switch of fibers is installing its target.
  early,  // the target's stack, before the jump
  torn,   // cut at the function that jumps or beyond, whose callers are being overwritten
};

Verdict compare(const Answer& answer, const TrueStack& truth);

struct Fault {
  Verdict verdict = Verdict::wrong;
  Answer answer;
  TrueStack truth;                                    // lasts as long as its CallHistory
  std::shared_ptr<const target::AddressSpace> space;  // as it then was, if the stepper keeps one

  bool is_excused() const { return verdict == Verdict::early || verdict == Verdict::torn; }
};

// Checks one thread. A fault is held back until it is clear whether a transfer excuses it.
class StackVerifier {
 public:
  using Listener = std::function<void(const Fault&)>;

  // A throw starts to overwrite saved registers this long, at most, before it jumps.
  static constexpr uint64_t longest_installation = 4096;
  // The target's stack may show only this long before.
  static constexpr uint64_t longest_lead = 512;

  explicit StackVerifier(Listener listener) : listener_(std::move(listener)) {}

  void check(const Answer& answer, const TrueStack& truth, const std::shared_ptr<const target::AddressSpace>& space);

  // The instruction that was checked last, at `from`, has transferred control.
  void note_transfer(const TrueStack& from, const TrueStack& to);

  void finish();

 private:
  struct Held {
    uint64_t step;
    TrueStack last_right;
    Fault fault;
  };

  Listener listener_;
  std::deque<Held> held_;
  uint64_t step_ = 0;
  TrueStack last_right_;
};

}  // namespace unspool::verify
