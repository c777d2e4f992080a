#pragma once

// What is known of the registers and the stack at one instruction, along one path from the function's entry.

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "unwind/arch/instruction.h"
#include "unwind/arch/registers.h"

namespace unspool::flow {

// An origin in the high half plus a small offset. Sums of values are then plain sums, so that a row, DWARF expressions
// and all, can be evaluated on them as on real registers.
struct Value {
  uint64_t word = 0;

  static constexpr uint32_t first_opaque = 64;

  static Value entry(unsigned reg) { return {uint64_t{reg + 1} << 32}; }

  uint32_t origin() const { return static_cast<uint32_t>((word + (1U << 31)) >> 32); }
  int32_t offset() const { return static_cast<int32_t>(word); }
  Value plus(int64_t amount) const { return {word + amount}; }
  bool operator==(const Value&) const = default;

  bool is_constant() const { return origin() == 0; }
  int32_t constant_or_zero() const { return is_constant() ? offset() : 0; }
  bool is_near(Value other) const { return origin() == other.origin(); }

  // Made by an instruction that we do not model.
  bool is_opaque() const { return origin() >= first_opaque; }

  // Opaque, and for all we know equal to a value that matters.
  bool is_uncertain() const { return is_opaque() && origin() % 2 != 0; }
};

// Gives each opaque value an origin of its own.
class Origins {
 public:
  Value fresh(bool uncertain) {
    next_ = next_ < UINT32_MAX - 4 ? next_ + 2 : Value::first_opaque;
    return {uint64_t{next_ + (uncertain ? 1 : 0)} << 32};
  }

 private:
  uint32_t next_ = Value::first_opaque;
};

template <class Arch>
class FrameState {
 public:
  struct Slot {
    Value address;
    Value value;
  };

  static constexpr unsigned general_registers = Arch::register_count - 1;  // all but the pc

  static Value cfa() { return Value::entry(Arch::sp).plus(Arch::call_push_size); }

  // Whether it is the return address, or the caller's value of a callee-saved register.
  static bool is_callers(Value value) {
    const uint32_t reg = value.origin() - 1;
    return value.offset() == 0 && reg < Arch::register_count &&
           (reg == Arch::return_column || (uint64_t{Arch::callee_saved} >> reg & 1) != 0);
  }

  // At a function's entry.
  FrameState() {
    for (unsigned reg = 0; reg < general_registers; ++reg) registers_[reg] = Value::entry(reg);
    if (Arch::call_push_size != 0) store(sp(), Value::entry(Arch::return_column));
  }

  Value value(unsigned reg) const { return reg < general_registers ? registers_[reg] : Value{}; }
  Value sp() const { return registers_[Arch::sp]; }
  bool has_entry_sp() const { return sp() == Value::entry(Arch::sp); }

  // Such a frame may keep the old sp in a slot that only an index reaches, which is not followed.
  bool is_realigned() const { return !sp().is_near(cfa()); }

  const Slot* begin() const { return slots_.data(); }
  const Slot* end() const { return slots_.data() + slot_count_; }

  const Slot* slot_at(Value address) const {
    for (const Slot& slot : *this) {
      if (slot.address == address) return &slot;
    }
    return nullptr;
  }

  bool is_return_address_signed() const { return is_return_address_signed_; }

  void execute(const Instruction& instruction, Origins& origins) {
    const bool is_probe = instruction.operation_count == 1 && instruction.operations[0].kind == Operation::Kind::store;
    if (!instruction.is_branch() && !is_probe) compared_with_sp_ = no_register;
    for (unsigned i = 0; i < instruction.operation_count; ++i) apply(instruction.operations[i], origins);
    for (uint32_t rest = instruction.clobbered; rest != 0; rest &= rest - 1) {
      const unsigned reg = std::countr_zero(rest);
      registers_[reg] = origins.fresh(reg == Arch::sp ? computes_frame_sizes : is_realigned());
    }
    if (instruction.signing != Signing::none) is_return_address_signed_ = instruction.signing == Signing::signs;
  }

  // Assembly and stack probes call helpers that they know to keep more than the ABI promises. So a size worth probing
  // is kept, and a stack or return address becomes uncertain, where the others are simply lost. No callee can keep the
  // link register: the call itself writes it.
  void return_from_call(Origins& origins) {
    constexpr uint32_t preserved = Arch::callee_saved | 1U << Arch::sp;
    for (unsigned reg = 0; reg < general_registers; ++reg) {
      const Value held = registers_[reg];
      if ((preserved >> reg & 1) != 0 || held.constant_or_zero() >= 4096) continue;
      registers_[reg] =
          origins.fresh(held.is_near(cfa()) || held.is_uncertain() || held == Value::entry(Arch::return_column));
    }
    if constexpr (has_link_register<Arch>) registers_[Arch::return_column] = origins.fresh(false);
    for (unsigned i = slot_count_; i-- > 0;) {
      if (slots_[i].address.is_near(sp()) && slots_[i].address.offset() < sp().offset())
        slots_[i] = slots_[--slot_count_];
    }
  }

  void pop_arguments(int64_t size) { registers_[Arch::sp] = sp().plus(size); }

  // A loop that probes the stack runs until sp reaches a register.
  void assume_compared_equal() {
    if (compared_with_sp_ != no_register && value(compared_with_sp_).is_near(sp()))
      registers_[Arch::sp] = value(compared_with_sp_);
  }

 private:
  // Where instructions have little room for constants, a fixed frame too may move sp in ways that are not modelled: by
  // a size built in several steps, by the vector length, or in a shared prologue. sp may then be just where a row says.
  static constexpr bool computes_frame_sizes = Arch::instruction_alignment > 1;

  void apply(const Operation& operation, Origins& origins) {
    const Value base = value(operation.base);
    const Value target = value(operation.reg);
    switch (operation.kind) {
      case Operation::Kind::set: {
        const Value sum = base.plus(operation.offset);
        // Nobody saves a register by way of one that a call may have changed.
        const bool taints = sum.is_uncertain() && operation.reg != Arch::sp && !is_realigned();
        registers_[operation.reg] = sum.is_near(base) && !taints ? sum : origins.fresh(false);
        break;
      }
      case Operation::Kind::add:
      case Operation::Kind::subtract: {
        const bool adds = operation.kind == Operation::Kind::add;
        const auto [start, amount] = adds && target.is_constant() ? std::pair(base, target) : std::pair(target, base);
        const Value result = start.plus(adds ? amount.offset() : -int64_t{amount.offset()});
        const bool uncertain =
            base.is_uncertain() || target.is_uncertain() || (computes_frame_sizes && operation.reg == Arch::sp);
        registers_[operation.reg] = amount.is_constant() && result.is_near(start) ? result : origins.fresh(uncertain);
        break;
      }
      case Operation::Kind::load: {
        const Slot* slot = slot_at(base.plus(operation.offset));
        registers_[operation.reg] = slot != nullptr ? slot->value : origins.fresh(is_realigned());
        break;
      }
      case Operation::Kind::store: {
        // A pointer to a local reaches a saved register only on a path that is never taken.
        const Value address = base.plus(operation.offset);
        if (is_frame_base(operation.base) || is_callers(target) || slot_at(address) == nullptr) store(address, target);
        break;
      }
      case Operation::Kind::compare:
        if (operation.reg == Arch::sp) compared_with_sp_ = operation.base;
        if (operation.base == Arch::sp) compared_with_sp_ = operation.reg;
    }
  }

  bool is_frame_base(unsigned reg) const {
    const Slot* record = reg == Arch::fp ? slot_at(value(reg).plus(Arch::frame_record_cfa_offset - 16)) : nullptr;
    return reg == Arch::sp || (record != nullptr && record->value == Value::entry(Arch::fp));
  }

  // Only what a row can be about is kept: the caller's registers and, in a realigned frame, pointers to the old one.
  void store(Value address, Value stored) {
    if (const Slot* slot = slot_at(address)) slots_[slot - begin()] = slots_[--slot_count_];
    const bool is_old_frame = stored.is_near(cfa()) && address.is_opaque() && address.is_near(sp());
    const unsigned room = is_callers(stored) ? max_slots : (is_old_frame ? max_slots - 2 : 0);
    if (slot_count_ < room) slots_[slot_count_++] = {address, stored};
  }

  static constexpr unsigned max_slots = std::popcount(Arch::callee_saved) + 8;

  std::array<Value, general_registers> registers_;
  std::array<Slot, max_slots> slots_;
  bool is_return_address_signed_ = false;
  uint8_t slot_count_ = 0;
  uint8_t compared_with_sp_ = no_register;
};

}  // namespace unspool::flow
