// This file is compiled once for each architecture with a link register, which UNSPOOL_ARCH names.

#include "unwind/nearby_code.h"

#include "unwind/arch/architectures.h"

namespace unspool {
namespace {

constexpr int longest_stretch = 48;  // in instructions

enum class Sign : uint8_t { none, lowers_sp, raises_sp, needs_frame };

// Code without a frame has no value of its own in a callee-saved register.
template <class Arch>
Sign sign_in(const Instruction& instruction) {
  const auto is_callee_saved = [](uint8_t reg) { return reg != no_register && (Arch::callee_saved >> reg & 1) != 0; };
  bool needs_frame = (instruction.clobbered & Arch::callee_saved) != 0;
  for (const Operation& operation : instruction.effects()) {
    if (operation.kind == Operation::Kind::set && operation.reg == Arch::sp && operation.base == Arch::sp &&
        operation.offset != 0) {
      return operation.offset < 0 ? Sign::lowers_sp : Sign::raises_sp;
    }
    needs_frame |=
        is_callee_saved(operation.base) || (is_callee_saved(operation.reg) && operation.kind != Operation::Kind::store);
  }
  return needs_frame ? Sign::needs_frame : Sign::none;
}

}  // namespace

template <class Arch>
bool is_inside_frame(const Region& code, uint64_t pc) {
  Instruction instruction;
  uint64_t at = pc;
  // Not back over a call, which may be the end of another function.
  for (int count = 0; count < longest_stretch; ++count) {
    at = Arch::previous_instruction(code, at);
    if (!Arch::decode(code, at, instruction) || !instruction.falls_through()) break;
    if (const Sign sign = sign_in<Arch>(instruction); sign != Sign::none) return sign != Sign::raises_sp;
  }
  at = pc;
  for (int count = 0; count < longest_stretch && Arch::decode(code, at, instruction); ++count) {
    if (const Sign sign = sign_in<Arch>(instruction); sign != Sign::none) return sign != Sign::lowers_sp;
    if (!instruction.falls_through()) return instruction.is_call();
    at += instruction.length;
  }
  return false;
}

template <class Arch>
bool has_just_lowered_sp(const Region& code, uint64_t pc) {
  Instruction instruction;
  for (int count = 0; count < longest_stretch; ++count) {
    pc = Arch::previous_instruction(code, pc);
    if (!Arch::decode(code, pc, instruction) || !instruction.falls_through()) break;
    const Sign sign = sign_in<Arch>(instruction);
    if (sign == Sign::lowers_sp || sign == Sign::raises_sp) return sign == Sign::lowers_sp;
  }
  return false;
}

template <class Arch>
bool is_in_epilogue(const Region& code, uint64_t pc) {
  constexpr int longest_epilogue = 16;
  Instruction instruction;
  for (int count = 0; count < longest_epilogue; ++count) {
    pc = Arch::previous_instruction(code, pc);
    if (!Arch::decode(code, pc, instruction) || !instruction.falls_through()) break;
    if (moves_link<Arch>(instruction, Operation::Kind::load) || sign_in<Arch>(instruction) == Sign::raises_sp)
      return true;
  }
  return false;
}

template <class Arch>
uint64_t next_call(const Region& code, uint64_t pc) {
  Instruction instruction;
  for (int count = 0; count < longest_stretch && Arch::decode(code, pc, instruction); ++count) {
    if (!instruction.falls_through()) return instruction.is_call() ? pc : 0;
    pc += instruction.length;
  }
  return 0;
}

template <class Arch>
uint64_t start_of_jump_stub(const Region& code, uint64_t pc) {
  Instruction instruction;
  const uint64_t start = Arch::follows_call(code, pc) ? pc : Arch::previous_instruction(code, pc);
  const bool is_stub = Arch::follows_call(code, start) && Arch::decode(code, start, instruction) &&
                       instruction.flow == Flow::next && Arch::decode(code, start + instruction.length, instruction) &&
                       instruction.flow == Flow::jump;
  return is_stub ? start : 0;
}

template uint64_t start_of_jump_stub<UNSPOOL_ARCH>(const Region&, uint64_t);
template bool is_inside_frame<UNSPOOL_ARCH>(const Region&, uint64_t);
template bool is_in_epilogue<UNSPOOL_ARCH>(const Region&, uint64_t);
template bool has_just_lowered_sp<UNSPOOL_ARCH>(const Region&, uint64_t);
template uint64_t next_call<UNSPOOL_ARCH>(const Region&, uint64_t);

}  // namespace unspool
