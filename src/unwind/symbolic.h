#pragma once

// Running instructions on symbols instead of numbers: each value is told in terms of the registers and the memory at
// the point where the run began.

#include <bit>
#include <cstdint>

#include "unwind/arch/instruction.h"

namespace unspool {

struct Symbol {
  static constexpr uint8_t first_opaque = 0x40;  // bases from here on stand for a value of sp that was computed
  static constexpr uint8_t last_opaque = 0xf0;
  static constexpr uint8_t zero = 0xfe;
  static constexpr uint8_t nothing = 0xff;

  // With 0 loads: base + offset. With 1: [base + offset] + addend. With 2: [[base + offset] + addend].
  int32_t offset = 0;
  int16_t addend = 0;
  uint8_t base = nothing;
  uint8_t loads = 0;

  static Symbol of(unsigned base) { return {0, 0, static_cast<uint8_t>(base), 0}; }

  bool operator==(const Symbol&) const = default;
  bool is_known() const { return base != nothing; }
  bool is_constant() const { return base == zero; }
  bool comes_from_register() const { return base < first_opaque; }

  Symbol plus(int64_t amount) const {
    if (amount == 0) return *this;
    Symbol sum = *this;
    const bool overflows = loads == 0 ? __builtin_add_overflow(offset, amount, &sum.offset)
                                      : __builtin_add_overflow(addend, amount, &sum.addend);
    return overflows || loads == 2 || !is_known() ? Symbol{} : sum;
  }

  // What was in memory at this address when the run began.
  Symbol loaded() const {
    return comes_from_register() && loads < 2 ? Symbol{offset, addend, base, static_cast<uint8_t>(loads + 1)}
                                              : Symbol{};
  }

  // The address that this was loaded from, if it is a loaded word and no more.
  Symbol source() const {
    if (loads == 0 || (loads == 1 && addend != 0)) return {};
    return {offset, addend, base, static_cast<uint8_t>(loads - 1)};
  }

  // Whether this is `origin` plus a constant, and which.
  bool distance_from(const Symbol& origin, int64_t& distance) const {
    if (!is_known() || base != origin.base || loads != origin.loads || loads == 2) return false;
    distance = loads == 0 ? int64_t{offset} - origin.offset : addend - origin.addend;
    return loads == 0 || offset == origin.offset;
  }
};

// It is small enough for a signal handler's stack, so it keeps only a few stores: those that unwinding depends on.
template <class Arch>
class SymbolicMachine {
 public:
  void reset() {
    for (unsigned reg = 0; reg < general_registers; ++reg) registers_[reg] = Symbol::of(reg);
    forget_history();
  }

  // Begins a new run from here. Constants in scratch registers stay known, and so does fp's distance from sp.
  void restart() {
    int64_t fp_distance = 0;
    const bool is_fp_near_sp = value(Arch::fp).distance_from(value(Arch::sp), fp_distance);
    constexpr uint32_t preserved = Arch::callee_saved | 1U << Arch::sp | 1U << Arch::return_column;
    for (unsigned reg = 0; reg < general_registers; ++reg) {
      if ((preserved >> reg & 1) != 0 || !registers_[reg].is_constant()) registers_[reg] = Symbol::of(reg);
    }
    if (is_fp_near_sp) registers_[Arch::fp] = Symbol::of(Arch::sp).plus(fp_distance);
    forget_history();
  }

  Symbol value(unsigned reg) const { return reg == no_register ? Symbol::of(Symbol::zero) : registers_[reg]; }

  Symbol read(const Symbol& address) const {
    for (unsigned i = 0; i < store_count_; ++i) {
      if (stores_[i].address == address) return stores_[i].value;
    }
    const bool unallocated = address.base == Arch::sp && address.loads == 0 && address.offset < -int{Arch::red_zone};
    return unallocated ? Symbol{} : address.loaded();
  }

  // Where it has been stored.
  Symbol place_of(const Symbol& symbol) const {
    for (unsigned i = 0; i < store_count_; ++i) {
      if (stores_[i].value == symbol) return stores_[i].address;
    }
    return {};
  }

  void forget(unsigned reg) { assign(reg, {}); }

  void execute(const Instruction& instruction) {
    if (!instruction.is_branch()) compared_with_sp_ = no_register;
    for (unsigned i = 0; i < instruction.operation_count; ++i) apply(instruction.operations[i]);
    clobber(instruction.clobbered);
  }

  void return_from_call() { clobber(~(Arch::callee_saved | 1U << Arch::sp) & all_registers); }

  // A loop that probes the stack runs until sp reaches a register.
  void assume_compared_equal() {
    if (compared_with_sp_ != no_register) assign(Arch::sp, registers_[compared_with_sp_]);
  }

  static constexpr unsigned general_registers = Arch::register_count - 1;  // all but the pc

 private:
  static constexpr auto all_registers = static_cast<uint32_t>((uint64_t{1} << general_registers) - 1);
  static constexpr unsigned max_stores = std::popcount(Arch::callee_saved) + 5;

  struct Store {
    Symbol address;
    Symbol value;
  };

  void forget_history() {
    store_count_ = 0;
    next_opaque_ = Symbol::first_opaque;
    compared_with_sp_ = no_register;
  }

  void apply(const Operation& operation) {
    const Symbol base = value(operation.base);
    switch (operation.kind) {
      case Operation::Kind::set: return assign(operation.reg, base.plus(operation.offset));
      case Operation::Kind::load: return assign(operation.reg, read(base.plus(operation.offset)));
      case Operation::Kind::store:
        return write(base.plus(operation.offset), operation.reg == no_register ? Symbol{} : value(operation.reg));
      case Operation::Kind::add:
        if (value(operation.reg).is_constant()) return assign(operation.reg, base.plus(value(operation.reg).offset));
        return assign(operation.reg, base.is_constant() ? value(operation.reg).plus(base.offset) : Symbol{});
      case Operation::Kind::subtract:
        return assign(operation.reg, base.is_constant() ? value(operation.reg).plus(-int64_t{base.offset}) : Symbol{});
      case Operation::Kind::compare:
        if (operation.reg == Arch::sp) compared_with_sp_ = operation.base;
        if (operation.base == Arch::sp) compared_with_sp_ = operation.reg;
    }
  }

  // sp always has a name, so that what is stored in a realigned frame can be found again.
  void assign(unsigned reg, const Symbol& symbol) {
    registers_[reg] = symbol;
    if (reg == Arch::sp && !symbol.is_known() && next_opaque_ < Symbol::last_opaque) {
      registers_[reg] = Symbol::of(next_opaque_++);
    }
  }

  void clobber(uint32_t registers) {
    for (; registers != 0; registers &= registers - 1) assign(std::countr_zero(registers), {});
  }

  void write(const Symbol& address, const Symbol& symbol) {
    if (!address.is_known() || address.is_constant()) return;
    unsigned slot = store_count_;
    for (unsigned i = 0; i < store_count_; ++i) {
      if (stores_[i].address == address) {
        stores_[i].value = symbol;
        return;
      }
      if (slot == max_stores && !matters(stores_[i].value)) slot = i;
    }
    if (slot == max_stores) return;
    stores_[slot] = {address, symbol};
    if (slot == store_count_) ++store_count_;
  }

  // A caller's register, or a copy of sp.
  static bool matters(const Symbol& symbol) {
    if (symbol.loads != 0 || !symbol.comes_from_register()) return false;
    return symbol.base == Arch::sp || symbol.base == Arch::return_column ||
           (Arch::callee_saved >> symbol.base & 1) != 0;
  }

  Symbol registers_[general_registers];
  Store stores_[max_stores];
  uint8_t store_count_ = 0;
  uint8_t next_opaque_ = Symbol::first_opaque;
  uint8_t compared_with_sp_ = no_register;
};

}  // namespace unspool
