// This file is compiled once for each architecture, which UNSPOOL_ARCH names.

#include "unwind/landing.h"

#include <span>

#include "arch/architectures.h"
#include "arch/registers.h"
#include "unwind/nearby_code.h"

namespace unspool {
namespace {

// Whether sp gets a value that is no fixed distance from sp or fp.
template <class Arch>
bool computes_sp(const Instruction& instruction) {
  for (const Operation& operation : std::span(instruction.operations, instruction.operation_count)) {
    if (operation.reg != Arch::sp) continue;
    if (operation.kind == Operation::Kind::add) return true;
    if (operation.kind == Operation::Kind::set && operation.base != Arch::sp && operation.base != Arch::fp) return true;
  }
  return false;
}

bool leaves(const Instruction& instruction) {
  return instruction.flow == Flow::ret || instruction.flow == Flow::jump_indirect;
}

// The places to read on from, each once, as distances from the first.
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
bool is_bound_to_land(const Region& code, uint64_t pc) {
  int budget = 512;  // in instructions
  bool has_branched = false;
  bool lands = false;
  Starts starts;
  Instruction instruction;
  for (int32_t start = 0; starts.take(start);) {
    bool has_computed_sp = false;
    for (uint64_t at = pc + start;; at += instruction.length) {
      if (--budget < 0 || !Arch::decode(code, at, instruction)) return false;
      if (has_branched && instruction.is_call()) return false;
      has_computed_sp = computes_sp<Arch>(instruction) || (has_computed_sp && !instruction.is_call());
      has_branched |= instruction.is_branch();
      const bool has_target = instruction.is_branch() || instruction.flow == Flow::jump;
      if (has_target && !starts.add(static_cast<int32_t>(instruction.target - pc))) return false;
      if (!runs_on(instruction) && !instruction.is_call()) break;
    }
    // With a shadow stack the way out is a jump, which comes a little after sp has moved.
    lands |= leaves(instruction) && (has_computed_sp || (instruction.flow == Flow::jump_indirect && !has_branched));
  }
  return lands;
}

template <class Arch>
uint64_t final_move_of_sp(const Region& code, uint64_t pc) {
  if constexpr (has_link_register<Arch>) {
    constexpr int longest_epilogue = 48;
    Instruction instruction;
    for (int count = 0; count < longest_epilogue && Arch::decode(code, pc, instruction); ++count) {
      if (leaves(instruction)) {
        const uint64_t last = Arch::previous_instruction(code, pc);
        return Arch::decode(code, last, instruction) && computes_sp<Arch>(instruction) ? last : 0;
      }
      if (!runs_on(instruction)) break;
      pc += instruction.length;
    }
  }
  return 0;
}

template bool is_bound_to_land<UNSPOOL_ARCH>(const Region&, uint64_t);
template uint64_t final_move_of_sp<UNSPOOL_ARCH>(const Region&, uint64_t);

}  // namespace unspool
