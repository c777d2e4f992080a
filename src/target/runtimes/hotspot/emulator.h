#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "target/memory.h"
#include "unwind/arch/x86_64/traits.h"
#include "unwind/frame.h"

namespace unspool::target::hotspot {

// Runs a few instructions ahead on a sample's registers and stack. Between two methods, HotSpot's code holds the return
// address in a register, realigns sp and leaves by a jump, none of which follow_code() makes a row of.
//
// Conditions are not computed: a branch is taken only on every second visit. Any path leads to the same caller.
class Emulator {
 public:
  using Value = std::optional<uint64_t>;

  enum class Stop : uint8_t {
    lost,
    goal,
    ret,            // about to return
    jump,           // about to jump out of the code
    indirect_jump,  // about to jump to target(), or through memory
  };

  struct Limits {
    unsigned instructions = 0;
    bool passes_calls = false;
    uint64_t goal = 0;  // an address to stop at
  };

  // Without `registers`, the frame's sp and fp are all that is known.
  Emulator(const Frame& frame, const uint64_t* registers, Memory& stack);

  Stop run(const Region& code, const Limits& limits);

  Value value(unsigned reg) const { return reg < registers_.size() ? registers_[reg] : Value(); }
  Value load(Value address, uint64_t offset = 0) const;
  Value target() const { return target_; }

 private:
  void execute(const Region& code, const Instruction& instruction);
  void apply(const Operation& operation);
  bool takes_branch();

  Memory& stack_;
  uint64_t pc_;
  std::array<Value, X86_64::rip> registers_;
  std::vector<std::pair<uint64_t, Value>> stores_;  // the oldest first
  std::vector<uint64_t> passed_branches_;
  Value target_;
};

}  // namespace unspool::target::hotspot
