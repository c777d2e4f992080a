#pragma once

// Symbolic execution of one path through a function: what is known of the registers and the stack after each
// instruction. It allocates nothing, and keeps only the few stores that unwinding depends on.

#include <bit>
#include <cstdint>
#include <span>

#include "unwind/arch/instruction.h"
#include "unwind/arch/registers.h"
#include "unwind/symbolic_value.h"

namespace unspool {

enum class Start : uint8_t {
  function_entry,   // the frame is empty, so what the path has not stored does not matter
  any_instruction,  // the frame holds saved registers already, so loads from it are tracked
};

template <class Arch, Start From = Start::function_entry>
class FrameState {
  using Value = SymbolicValue;
  static constexpr bool from_entry = From == Start::function_entry;

 public:
  struct Slot {
    Value address;
    Value value;
  };

  static constexpr unsigned general_registers = Arch::register_count - 1;  // all but the pc

  // For a path from the function's entry.
  static Value cfa() { return Value::of_register(Arch::sp).plus(Arch::call_push_size); }

  // Whether it is the start's value of the return column or of a callee-saved register.
  static bool is_callers(Value value) { return value.offset() == 0 && is_based_on(value, callers_registers); }

  FrameState() { reset(); }

  void reset() {
    for (unsigned reg = 0; reg < general_registers; ++reg) registers_[reg] = Value::of_register(reg);
    slot_count_ = 0;
    compared_with_sp_ = no_register;
    if (from_entry && Arch::call_push_size != 0)
      slots_[slot_count_++] = {sp(), Value::of_register(Arch::return_column)};
  }

  // Makes the next instruction the start. Constants in scratch registers stay known, and so does fp's distance from sp.
  void restart() {
    const std::optional<int64_t> fp_distance = value(Arch::fp).distance_from(sp());
    for (unsigned reg = 0; reg < general_registers; ++reg) {
      const bool is_scratch = ((callers_registers | sp_bit) >> reg & 1) == 0;
      if (!is_scratch || !registers_[reg].is_constant()) registers_[reg] = Value::of_register(reg);
    }
    if (fp_distance) assign(Arch::fp, sp().plus(*fp_distance));
    slot_count_ = 0;
    compared_with_sp_ = no_register;
  }

  // no_register reads as zero.
  Value value(unsigned reg) const { return reg < general_registers ? registers_[reg] : Value{}; }
  Value sp() const { return registers_[Arch::sp]; }
  bool has_initial_sp() const { return sp() == Value::of_register(Arch::sp); }
  bool is_return_address_signed() const { return is_return_address_signed_; }

  // Such a frame may keep the old sp in a slot that only an index reaches, which is not followed.
  bool is_realigned() const { return !sp().is_offset_from(Arch::sp); }

  std::span<const Slot> slots() const { return {slots_, slot_count_}; }

  const Slot* slot_at(Value address) const {
    for (const Slot& slot : slots()) {
      if (slot.address == address) return &slot;
    }
    return nullptr;
  }

  const Slot* slot_holding(Value stored) const {
    for (const Slot& slot : slots()) {
      if (slot.value == stored) return &slot;
    }
    return nullptr;
  }

  Value load(Value address) const {
    if (const Slot* slot = slot_at(address)) return slot->value;
    const bool is_unallocated = address.is_offset_from(Arch::sp) && address.offset() < -int{Arch::red_zone};
    return from_entry || is_unallocated ? Value::unknown() : address.loaded();
  }

  void execute(const Instruction& instruction) {
    const bool is_probe = instruction.operation_count == 1 && instruction.operations[0].kind == Operation::Kind::store;
    if (!instruction.is_branch() && !is_probe) compared_with_sp_ = no_register;
    for (const Operation& operation : instruction.effects()) apply(operation);
    for (uint32_t rest = instruction.clobbered; rest != 0; rest &= rest - 1) {
      const unsigned reg = std::countr_zero(rest);
      clobber(reg, reg == Arch::sp ? computes_frame_sizes : is_realigned());
    }
    if (instruction.signing != Signing::none) is_return_address_signed_ = instruction.signing == Signing::signs;
  }

  // Assembly and stack probes call helpers that they know to keep more than the ABI promises. So a size worth probing
  // is kept, and a stack or return address becomes uncertain, where the others are simply lost. No callee can keep the
  // link register: the call itself writes it.
  void return_from_call() {
    constexpr auto scratch = static_cast<uint32_t>(~(Arch::callee_saved | sp_bit) % (uint64_t{1} << general_registers));
    for (uint32_t rest = scratch; rest != 0; rest &= rest - 1) {
      const unsigned reg = std::countr_zero(rest);
      const Value held = registers_[reg];
      if (held.constant_or_zero() >= 4096) continue;
      clobber(reg, held.is_near(cfa()) || held.is_uncertain() || held == Value::of_register(Arch::return_column));
    }
    if constexpr (has_link_register<Arch>) clobber(Arch::return_column);
    if constexpr (from_entry) {
      for (unsigned i = slot_count_; i-- > 0;) {
        if (slots_[i].address.distance_from(sp()).value_or(0) < 0) slots_[i] = slots_[--slot_count_];
      }
    }
  }

  void pop_arguments(int64_t size) { assign(Arch::sp, sp().plus(size)); }

  // Every opaque value is numbered, so that what is stored in a realigned frame can be found again.
  void clobber(unsigned reg, bool uncertain = false) {
    serial_ = serial_ < Value::max_serial ? serial_ + 1 : 1;
    registers_[reg] = Value::opaque(serial_, from_entry && uncertain);
  }

  // A loop that probes the stack runs until sp reaches a register. A path that starts inside has not seen it being set.
  void assume_compared_equal() {
    if (compared_with_sp_ != no_register && (!from_entry || value(compared_with_sp_).is_near(sp())))
      registers_[Arch::sp] = value(compared_with_sp_);
  }

 private:
  static constexpr uint64_t sp_bit = uint64_t{1} << Arch::sp;
  static constexpr uint64_t callers_registers = Arch::callee_saved | uint64_t{1} << Arch::return_column;
  static constexpr unsigned max_slots = std::popcount(Arch::callee_saved) + (from_entry ? 8 : 5);

  // Where instructions have little room for constants, a fixed frame too may move sp in ways that are not modelled: by
  // a size built in several steps, by the vector length, or in a shared prologue. sp may then be just where a row says.
  static constexpr bool computes_frame_sizes = Arch::instruction_alignment > 1;

  static bool is_based_on(Value value, uint64_t registers) {
    return value.is_register_plus_offset() && (registers >> value.base() & 1) != 0;
  }

  void assign(unsigned reg, Value result, bool uncertain_if_unknown = false) {
    registers_[reg] = result;
    if (result.is_unknown()) clobber(reg, uncertain_if_unknown);
  }

  void apply(const Operation& operation) {
    const Value base = value(operation.base);
    const Value target = value(operation.reg);
    switch (operation.kind) {
      case Operation::Kind::set: {
        // Nobody saves a register by way of one that a call may have changed.
        const bool is_lost = from_entry && base.is_uncertain() && operation.reg != Arch::sp && !is_realigned();
        return assign(operation.reg, is_lost ? Value::unknown() : base.plus(operation.offset));
      }
      case Operation::Kind::add:
      case Operation::Kind::subtract: {
        const bool adds = operation.kind == Operation::Kind::add;
        Value result = Value::unknown();
        if (base.is_constant()) result = target.plus(adds ? base.offset() : -int64_t{base.offset()});
        if (adds && target.is_constant()) result = base.plus(target.offset());
        const bool is_frame_size = computes_frame_sizes && operation.reg == Arch::sp;
        return assign(operation.reg, result, base.is_uncertain() || target.is_uncertain() || is_frame_size);
      }
      case Operation::Kind::load: return assign(operation.reg, load(base.plus(operation.offset)), is_realigned());
      case Operation::Kind::store: {
        const Value address = base.plus(operation.offset);
        const Value stored = operation.reg == no_register ? Value::unknown() : target;
        if (address.is_unknown()) return;
        return from_entry ? store_in_new_frame(address, stored, operation.base) : store_in_old_frame(address, stored);
      }
      case Operation::Kind::compare:
        if (operation.reg == Arch::sp) compared_with_sp_ = operation.base;
        if (operation.base == Arch::sp) compared_with_sp_ = operation.reg;
    }
  }

  // Only what a row can be about is kept: the caller's registers and, in a realigned frame, pointers to the old one.
  void store_in_new_frame(Value address, Value stored, unsigned base) {
    if (const Slot* slot = slot_at(address)) {
      // A pointer to a local reaches a saved register only on a path that is never taken.
      if (!is_frame_base(base) && !is_callers(stored)) return;
      slots_[slot - slots_] = slots_[--slot_count_];
    }
    const bool is_old_sp = stored.is_near(cfa()) && address.is_opaque() && address.is_near(sp());
    const unsigned room = is_callers(stored) ? max_slots : (is_old_sp ? max_slots - 2 : 0);
    if (slot_count_ < room) slots_[slot_count_++] = {address, stored};
  }

  bool is_frame_base(unsigned reg) const {
    const Slot* record = reg == Arch::fp ? slot_at(value(reg).plus(Arch::frame_record_cfa_offset - 16)) : nullptr;
    return reg == Arch::sp || (record != nullptr && record->value == Value::of_register(Arch::fp));
  }

  // Any store may hide a word that the start's frame held. When the slots are full, it replaces the first that holds
  // neither a caller's register nor a copy of sp.
  void store_in_old_frame(Value address, Value stored) {
    const Slot* slot = slot_at(address);
    if (slot == nullptr && !address.has_base() && !address.is_near(sp())) return;
    if (slot == nullptr && slot_count_ < max_slots) slot = &slots_[slot_count_++];
    for (unsigned i = 0; slot == nullptr && i < max_slots; ++i) {
      if (!is_based_on(slots_[i].value, callers_registers | sp_bit)) slot = &slots_[i];
    }
    if (slot != nullptr) slots_[slot - slots_] = {address, stored};
  }

  Value registers_[general_registers];
  Slot slots_[max_slots];
  uint32_t serial_ = 0;  // of the newest opaque value
  uint8_t slot_count_ = 0;
  uint8_t compared_with_sp_ = no_register;
  bool is_return_address_signed_ = false;
};

}  // namespace unspool
