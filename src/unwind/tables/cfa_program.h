#pragma once

// The decoder of DWARF's CFA programs. It tells a machine what each instruction does; the machines that find one row
// and that list all rows differ only in how they move on and remember.

#include <cstdint>
#include <cstring>

#include "unwind/bytes/cursor.h"
#include "unwind/tables/frame_section.h"
#include "unwind/tables/pointer_encoding.h"
#include "unwind/tables/row.h"

namespace unspool {

constexpr unsigned max_remembered_states = 64;

enum class CfaOpcode : uint8_t {
  nop = 0x00,
  set_loc = 0x01,
  advance_loc1 = 0x02,
  advance_loc2 = 0x03,
  advance_loc4 = 0x04,
  offset_extended = 0x05,
  restore_extended = 0x06,
  undefined = 0x07,
  same_value = 0x08,
  in_register = 0x09,
  remember_state = 0x0a,
  restore_state = 0x0b,
  def_cfa = 0x0c,
  def_cfa_register = 0x0d,
  def_cfa_offset = 0x0e,
  def_cfa_expression = 0x0f,
  expression = 0x10,
  offset_extended_sf = 0x11,
  def_cfa_sf = 0x12,
  def_cfa_offset_sf = 0x13,
  val_offset = 0x14,
  val_offset_sf = 0x15,
  val_expression = 0x16,
  mips_advance_loc8 = 0x1d,
  negate_ra_state_with_pc = 0x2c,
  negate_ra_state = 0x2d,
  gnu_args_size = 0x2e,
  gnu_negative_offset_extended = 0x2f,
  // These three keep an operand in their low six bits.
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};

// What stopped CfaProgram::run().
enum class CfaEvent : uint8_t { end, passed_limit, remember_state, restore_state, bad_opcode };

// The part of a machine that edits a row. `initial` is the row as the CIE left it.
template <class RowType>
struct RowEditor {
  RowType& row;
  const RowType& initial;

  CfaRule& cfa() { return row.cfa; }
  void set(uint64_t column, Rule rule) { row.set(column, rule); }
  void set_arguments_size(int32_t size) { row.arguments_size = size; }
  void negate_signing() { row.return_address_signed = !row.return_address_signed; }

  void restore(uint64_t column) {
    if (column < RowType::columns && initial.has_rule(static_cast<unsigned>(column))) {
      row.set(column, initial.rule(static_cast<unsigned>(column)));
    } else {
      row.unset(column);
    }
  }
};

class CfaProgram {
 public:
  CfaProgram(const FrameSection& section, const Fde& fde, const Region& program)
      : section_(&section),
        fde_(&fde),
        cursor_(program),
        location_(fde.start),
        code_alignment_(fde.cie.code_alignment) {}

  uint64_t location() const { return location_; }

  // Whether every operand so far was whole and in range.
  bool ok() const { return cursor_.ok(); }

  // Runs until the location moves past `limit`, or until something happens that the caller must handle.
  template <class Editor>
  [[gnu::always_inline]] CfaEvent run(Editor& editor, uint64_t limit) {
    while (true) {
      if (!run_pushes(editor, limit)) return CfaEvent::passed_limit;
      if (cursor_.at_end()) return CfaEvent::end;
      const uint8_t byte = cursor_.u8();
      const uint8_t low_bits = byte & 0x3f;
      const auto opcode = static_cast<CfaOpcode>(byte < 0x40 ? byte : byte & 0xc0);
      if (opcode == CfaOpcode::advance_loc) {
        advance(low_bits);
      } else if (opcode == CfaOpcode::def_cfa_offset) {
        editor.cfa().offset = narrow(cursor_.uleb());
      } else if (opcode == CfaOpcode::offset) {
        editor.set(low_bits, {Rule::Kind::at_cfa, 0, scaled(cursor_.uleb())});
      } else if (opcode == CfaOpcode::nop) {
        continue;
      } else if (opcode == CfaOpcode::restore) {
        editor.restore(low_bits);
      } else if (opcode == CfaOpcode::remember_state) {
        return CfaEvent::remember_state;
      } else if (opcode == CfaOpcode::restore_state) {
        return CfaEvent::restore_state;
      } else if (!run_extended(editor, opcode)) {
        return CfaEvent::bad_opcode;
      }
      if (location_ > limit) return CfaEvent::passed_limit;
    }
  }

 private:
  // Most of a program is what a push or a pop gives: a short advance, a new CFA offset, and perhaps a saved register.
  // Where their operands are short, they are done together. False once the location has passed `limit`.
  template <class Editor>
  [[gnu::always_inline]] bool run_pushes(Editor& editor, uint64_t limit) {
    constexpr uint64_t pair =
        static_cast<unsigned>(CfaOpcode::def_cfa_offset) << 8 | static_cast<unsigned>(CfaOpcode::advance_loc);
    const int64_t data_alignment = fde_->cie.data_alignment;
    const Region rest = cursor_.rest();
    if (code_alignment_ != 1 || data_alignment != static_cast<int8_t>(data_alignment) || location_ >> 63 != 0)
      return true;
    uint64_t used = 0;
    for (uint32_t bytes = 0; used + 5 <= rest.size; used += 3) {
      std::memcpy(&bytes, rest.data + used, sizeof bytes);
      if ((bytes & 0xffc0) != pair || (bytes & 0x80800000) == 0x80800000) break;
      location_ += bytes & 0x3f;
      if (location_ > limit) {
        cursor_.skip(used + 1);
        return false;
      }
      editor.cfa().offset = static_cast<int32_t>(bytes >> 16 & 0x7f);
      if ((bytes & 0x800000) != 0) {
        editor.cfa().offset |= static_cast<int32_t>(bytes >> 24 << 7);
        ++used;
      } else if ((bytes >> 24 & 0xc0) == static_cast<unsigned>(CfaOpcode::offset) && rest.data[used + 4] < 0x80) {
        editor.set(bytes >> 24 & 0x3f,
                   {Rule::Kind::at_cfa, 0, static_cast<int32_t>(rest.data[used + 4] * data_alignment)});
        used += 2;
      }
    }
    cursor_.skip(used);
    return true;
  }

  template <class Editor>
  [[gnu::always_inline]] bool run_extended(Editor& editor, CfaOpcode opcode) {
    switch (opcode) {
      case CfaOpcode::gnu_args_size: editor.set_arguments_size(narrow(cursor_.uleb())); break;
      case CfaOpcode::advance_loc1: advance(cursor_.u8()); break;
      case CfaOpcode::advance_loc2: advance(cursor_.u16()); break;
      case CfaOpcode::advance_loc4: advance(cursor_.u32()); break;
      case CfaOpcode::mips_advance_loc8: advance(cursor_.u64()); break;
      case CfaOpcode::set_loc: set_location(); break;
      case CfaOpcode::def_cfa:
        set_cfa_register(editor.cfa());
        editor.cfa().offset = narrow(cursor_.uleb());
        break;
      case CfaOpcode::def_cfa_sf:
        set_cfa_register(editor.cfa());
        editor.cfa().offset = scaled(cursor_.sleb());
        break;
      case CfaOpcode::def_cfa_register: set_cfa_register(editor.cfa()); break;
      case CfaOpcode::def_cfa_offset_sf: editor.cfa().offset = scaled(cursor_.sleb()); break;
      case CfaOpcode::def_cfa_expression:
        editor.cfa().kind = CfaRule::Kind::expression;
        editor.cfa().operand = expression();
        break;
      case CfaOpcode::restore_extended: editor.restore(cursor_.uleb()); break;
      case CfaOpcode::negate_ra_state:
      case CfaOpcode::negate_ra_state_with_pc: editor.negate_signing(); break;
      default: {
        const uint64_t column = cursor_.uleb();
        Rule rule;
        if (!read_rule(opcode, rule)) return false;
        editor.set(column, rule);
      }
    }
    return true;
  }

  [[gnu::always_inline]] bool read_rule(CfaOpcode opcode, Rule& rule) {
    using Kind = Rule::Kind;
    switch (opcode) {
      case CfaOpcode::undefined: rule = {Kind::undefined, 0, 0}; break;
      case CfaOpcode::same_value: rule = {Kind::same_value, 0, 0}; break;
      case CfaOpcode::in_register: rule = {Kind::is_register, register_number(), 0}; break;
      case CfaOpcode::offset_extended: rule = {Kind::at_cfa, 0, scaled(cursor_.uleb())}; break;
      case CfaOpcode::offset_extended_sf: rule = {Kind::at_cfa, 0, scaled(cursor_.sleb())}; break;
      case CfaOpcode::gnu_negative_offset_extended: rule = {Kind::at_cfa, 0, scaled(-cursor_.uleb())}; break;
      case CfaOpcode::val_offset: rule = {Kind::is_cfa, 0, scaled(cursor_.uleb())}; break;
      case CfaOpcode::val_offset_sf: rule = {Kind::is_cfa, 0, scaled(cursor_.sleb())}; break;
      case CfaOpcode::expression: rule = {Kind::at_expression, 0, expression()}; break;
      case CfaOpcode::val_expression: rule = {Kind::is_expression, 0, expression()}; break;
      default: return false;
    }
    return true;
  }

  void advance(uint64_t units) {
    if (__builtin_add_overflow(location_, units * code_alignment_, &location_)) [[unlikely]]
      cursor_.fail();
  }

  [[gnu::always_inline]] void set_location() {
    Cursor operand = cursor_;  // a copy, so that the rare call does not force cursor_ into memory
    const uint64_t target =
        pointer_encoding::read_pointer(operand, fde_->cie.address_encoding, {section_->image, 0, fde_->start});
    cursor_ = operand;
    if (target < location_) cursor_.fail();
    location_ = target;
  }

  [[gnu::always_inline]] void set_cfa_register(CfaRule& cfa) {
    cfa.kind = CfaRule::Kind::register_offset;
    cfa.base = register_number();
  }

  // Numbers past 255 all become 255, a register whose value is never known.
  [[gnu::always_inline]] uint8_t register_number() {
    const uint64_t number = cursor_.uleb();
    return number < UINT8_MAX ? static_cast<uint8_t>(number) : UINT8_MAX;
  }

  [[gnu::always_inline]] int32_t expression() {
    const int32_t position = narrow(cursor_.address() - section_->bytes.address);
    cursor_.skip(cursor_.uleb());
    return position;
  }

  int32_t scaled(uint64_t factor) { return narrow(factor * static_cast<uint64_t>(fde_->cie.data_alignment)); }

  int32_t narrow(uint64_t value) {
    if (static_cast<int64_t>(value) != static_cast<int32_t>(value)) cursor_.fail();
    return static_cast<int32_t>(value);
  }

  const FrameSection* section_;
  const Fde* fde_;
  Cursor cursor_;
  uint64_t location_;
  uint64_t code_alignment_;
};

// Nearly every CIE defines the CFA, perhaps says where the return address is, and does nothing else.
template <class RowType>
[[gnu::always_inline]] inline bool run_common_cie(const FrameSection& section, const Cie& cie, RowType& row) {
  uint64_t bytes = 0;
  if (cie.program.size - 3 > 4 || !section.bytes.read(cie.program.address, bytes)) return false;
  bytes &= (uint64_t{1} << 8 * cie.program.size) - 1;
  const uint64_t rest = bytes >> 24;
  const bool has_rule = cie.program.size >= 5 && (rest & ~uint64_t{0x7f3f}) == static_cast<unsigned>(CfaOpcode::offset);
  if ((bytes & 0x8080ff) != static_cast<unsigned>(CfaOpcode::def_cfa) || (rest != 0 && !has_rule) ||
      cie.data_alignment != static_cast<int8_t>(cie.data_alignment)) {
    return false;
  }
  row.cfa = {CfaRule::Kind::register_offset, static_cast<uint8_t>(bytes >> 8), static_cast<uint8_t>(bytes >> 16), 0};
  if (has_rule) row.set(rest & 0x3f, {Rule::Kind::at_cfa, 0, static_cast<int32_t>((rest >> 8) * cie.data_alignment)});
  return true;
}

// Leaves in `row` what the FDE's CIE gives to every function.
template <class RowType>
[[gnu::always_inline]] inline TableError start_row(const FrameSection& section, const Fde& fde, RowType& row) {
  row.reset(fde.cie.return_column);
  row.signal_frame = fde.cie.signal_frame;
  row.expressions = section.bytes.moved_to(0);
  if (run_common_cie(section, fde.cie, row)) [[likely]]
    return TableError::none;
  RowEditor<RowType> editor = {row, row};
  CfaProgram program(section, fde, fde.cie.program);
  const CfaEvent event = program.run(editor, UINT64_MAX);
  return event == CfaEvent::end && program.ok() ? TableError::none : TableError::bad_cie;
}

}  // namespace unspool
