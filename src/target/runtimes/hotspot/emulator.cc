#include "target/runtimes/hotspot/emulator.h"

#include <algorithm>
#include <ranges>

namespace unspool::target::hotspot {

Emulator::Emulator(const Frame& frame, const uint64_t* registers, Memory& stack) : stack_(stack), pc_(frame.pc) {
  if (registers != nullptr) std::copy_n(registers, registers_.size(), registers_.begin());
  registers_[X86_64::sp] = frame.sp;
  registers_[X86_64::fp] = frame.fp;
}

Emulator::Stop Emulator::run(const Region& code, const Limits& limits) {
  Instruction instruction;
  for (unsigned count = 0; count < limits.instructions; ++count) {
    if (pc_ == limits.goal) return Stop::goal;
    if (!X86_64::decode(code, pc_, instruction)) break;
    execute(code, instruction);
    uint64_t next = pc_ + instruction.length;
    switch (instruction.flow) {
      case Flow::next: break;
      case Flow::branch:
      case Flow::branch_unequal:
        if (takes_branch()) next = instruction.target;
        break;
      case Flow::jump:
        if (!code.contains(instruction.target)) return Stop::jump;
        next = instruction.target;
        break;
      case Flow::call:
      case Flow::call_indirect:
        if (!limits.passes_calls) return Stop::lost;
        break;
      case Flow::ret: return Stop::ret;
      case Flow::jump_through_slot:
      case Flow::jump_table:
      case Flow::jump_indirect: target_ = value(instruction.jump_register); return Stop::indirect_jump;
      case Flow::system_call:
      case Flow::trap: return Stop::lost;
    }
    pc_ = next;
  }
  return Stop::lost;
}

Emulator::Value Emulator::load(Value address, uint64_t offset) const {
  if (!address) return std::nullopt;
  for (const auto& [at, stored] : stores_ | std::views::reverse) {
    if (at == *address + offset) return stored;
  }
  return stack_.read_value<uint64_t>(*address + offset);
}

void Emulator::execute(const Region& code, const Instruction& instruction) {
  constexpr char align_sp[] = "\x48\x83\xe4\xf0";  // and rsp, -16
  if (Value& sp = registers_[X86_64::sp]; sp && code.matches(pc_, align_sp)) {
    *sp &= ~uint64_t{15};
    return;
  }
  for (const Operation& operation : instruction.effects()) apply(operation);
  const uint32_t lost = instruction.is_call() ? ~(X86_64::callee_saved | 1U << X86_64::sp) : instruction.clobbered;
  for (unsigned reg = 0; reg < registers_.size(); ++reg) {
    if ((lost >> reg & 1) != 0) registers_[reg].reset();
  }
}

void Emulator::apply(const Operation& operation) {
  const Value base = operation.base == no_register ? Value(0) : value(operation.base);
  const Value address = base ? Value(*base + operation.offset) : Value();
  const Value old = value(operation.reg);
  Value result;
  switch (operation.kind) {
    case Operation::Kind::set: result = address; break;
    case Operation::Kind::add: result = old && base ? Value(*old + *base) : Value(); break;
    case Operation::Kind::subtract: result = old && base ? Value(*old - *base) : Value(); break;
    case Operation::Kind::load: result = load(address); break;
    case Operation::Kind::store:
      if (address) stores_.emplace_back(*address, old);
      return;
    case Operation::Kind::compare: return;
  }
  if (operation.reg < registers_.size()) registers_[operation.reg] = result;
}

bool Emulator::takes_branch() {
  if (std::erase(passed_branches_, pc_) > 0) return true;
  passed_branches_.push_back(pc_);
  return false;
}

}  // namespace unspool::target::hotspot
