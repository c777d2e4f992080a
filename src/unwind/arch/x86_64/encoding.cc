#include "unwind/arch/x86_64/encoding.h"

#include "unwind/arch/x86_64/opcodes.h"
#include "unwind/bytes/cursor.h"

namespace unspool::x86_64 {
namespace {

constexpr unsigned longest_instruction = 15;

enum class Selector : uint8_t { none, x66, xf3, xf2 };  // the prefix that picks among an opcode's meanings

constexpr uint8_t rex_b = 1;
constexpr uint8_t rex_x = 2;
constexpr uint8_t rex_r = 4;
constexpr uint8_t rex_w = 8;

uint8_t dwarf_number(unsigned encoded) { return encoded < 8 ? 0x54673120 >> encoded * 4 & 7 : encoded & 15; }

class Parser {
 public:
  Parser(const Region& bytes, Encoding& encoding) : cursor_(bytes), out_(encoding) {}

  bool parse() {
    const uint64_t start = cursor_.address();
    read_opcode(read_prefixes());
    uint32_t form = table_form();
    if ((form & valid) == 0) return false;
    out_.wide = (rex_ & rex_w) != 0;
    if ((form & modrm) != 0) {
      read_modrm();
      form = out_.vector ? refine_vector(form) : refine_legacy(form);
    } else {
      reg_code_ = extend(out_.opcode, rex_b);
    }
    out_.reg = dwarf_number(reg_code_);
    read_immediate(form);
    out_.written = written_registers(form);
    out_.length = static_cast<uint8_t>(cursor_.address() - start);
    return cursor_.ok() && (form & valid) != 0;
  }

 private:
  // Returns the first byte that is no prefix.
  uint8_t read_prefixes() {
    while (true) {
      const uint8_t byte = cursor_.u8();
      if ((byte & 0xf0) == 0x40) {
        rex_ = byte;
        continue;
      }
      switch (byte) {
        case 0x66:
          out_.short_operand = true;
          if (selector_ == Selector::none) selector_ = Selector::x66;
          break;
        case 0xf2: selector_ = Selector::xf2; break;
        case 0xf3: selector_ = Selector::xf3; break;
        case 0x67: short_address_ = true; [[fallthrough]];
        case 0x64:
        case 0x65: out_.odd_address = true; break;
        case 0x3e: out_.no_track = true; break;
        case 0x26:
        case 0x2e:
        case 0x36:
        case 0xf0: break;
        default: return byte;
      }
      rex_ = 0;  // it counts only just before the opcode
    }
  }

  void read_opcode(uint8_t first) {
    out_.opcode = first;
    const bool is_xop = first == 0x8f && (cursor_.peek() & 0x1f) >= 8;
    if (first == 0xc4 || first == 0xc5 || first == 0x62 || is_xop) {
      read_vector_prefix(first);
      out_.opcode = cursor_.u8();
    } else if (first == 0x0f) {
      out_.map = cursor_.peek() == 0x38 ? 2 : (cursor_.peek() == 0x3a ? 3 : 1);
      if (out_.map > 1) cursor_.skip(1);
      out_.opcode = cursor_.u8();
    }
  }

  void read_vector_prefix(uint8_t escape) {
    if (rex_ != 0 || selector_ != Selector::none) cursor_.fail();
    const uint8_t first = cursor_.u8();
    const bool is_short = escape == 0xc5;
    const uint8_t second = is_short ? first & 0x7f : cursor_.u8();
    if (escape == 0x62) cursor_.skip(1);
    out_.vector = true;
    out_.map = is_short ? 1 : first & (escape == 0x62 ? 0x0f : 0x1f);
    const bool map_exists = escape == 0x8f ? out_.map <= 10 : out_.map >= 1 && out_.map <= (escape == 0x62 ? 6 : 3);
    if (!map_exists || out_.map == 4) cursor_.fail();
    rex_ = static_cast<uint8_t>((~first >> 5 & (is_short ? rex_r : 7)) | (second >> 4 & rex_w));
    vvvv_code_ = ~second >> 3 & 15;
    selector_ = static_cast<Selector>(second & 3);
  }

  uint32_t table_form() const {
    switch (out_.map) {
      case 0: return out_.vector ? 0 : one_byte_map.forms[out_.opcode];
      case 1: return (out_.vector ? vector_0f_map : legacy_0f_map).forms[out_.opcode];
      case 3:
      case 8: return valid | modrm | imm8;
      case 5: return vector_0f_map.forms[out_.opcode] | modrm;
      case 10: return valid | modrm | imm32 | (out_.opcode == 0x12 ? to_vvvv : to_reg);  // LWP, bextr
      default: return valid | modrm;
    }
  }

  void read_modrm() {
    modrm_ = cursor_.u8();
    out_.extension = modrm_ >> 3 & 7;
    reg_code_ = extend(out_.extension, rex_r);
    const bool moves_control_register = !out_.vector && out_.map == 1 && (out_.opcode & 0xfc) == 0x20;
    const unsigned mode = moves_control_register ? 3 : modrm_ >> 6;
    if (mode == 3) {
      rm_code_ = extend(modrm_, rex_b);
      out_.rm = dwarf_number(rm_code_);
      return;
    }
    const bool has_sib = (modrm_ & 7) == 4;
    const uint8_t base = has_sib ? cursor_.u8() : modrm_;
    if (const unsigned index = extend(base >> 3, rex_x); has_sib && index != 4) {
      out_.index = dwarf_number(index);
      out_.scale = static_cast<uint8_t>(1 << (base >> 6));
    }
    const bool has_base = mode != 0 || (base & 7) != 5;
    if (has_base) out_.base = dwarf_number(extend(base, rex_b));
    out_.rip_relative = !has_base && !has_sib;
    if (mode == 1) out_.displacement = int{cursor_.read<int8_t>()};
    if (mode == 2 || !has_base) out_.displacement = cursor_.read<int32_t>();
  }

  uint32_t refine_legacy(uint32_t form) const {
    const uint8_t opcode = out_.opcode;
    switch (out_.map) {
      case 0: return refine_one_byte(form);
      case 1: return refine_0f(form);
      case 2: {
        const bool crc_or_movbe = opcode == 0xf0 || (opcode == 0xf1 && selector_ == Selector::xf2);
        const bool adx = opcode == 0xf6 && selector_ != Selector::none;
        return crc_or_movbe || adx || opcode == 0xfa || opcode == 0xfb ? form | to_reg : form;
      }
      default: return refine_0f3a(form);
    }
  }

  uint32_t refine_one_byte(uint32_t form) const {
    const unsigned extension = out_.extension;
    switch (out_.opcode) {
      case 0x80:
      case 0x81:
      case 0x83: return extension == 7 ? form & ~to_rm : form;  // cmp
      case 0x8d: return out_.rm == no_register ? form : 0;
      case 0x8f: return extension == 0 ? form : 0;
      case 0xc6:
      case 0xc7:
        return extension == 0 ? form : (modrm_ == 0xf8 ? (form & ~to_rm) | ax : 0);  // mov, or xabort and xbegin
      case 0xdf: return modrm_ == 0xe0 ? form | ax : form;                           // fnstsw
      case 0xf6:
      case 0xf7: {
        const bool is_byte = out_.opcode == 0xf6;
        if (extension < 2) return (form & ~to_rm) | (is_byte ? imm8 : imm_operand);  // test
        return extension < 4 ? form : (form & ~to_rm) | (is_byte ? ax : ax | dx);    // mul, div
      }
      case 0xfe: return extension < 2 ? form : 0;
      case 0xff: return extension < 2 ? form : (extension < 7 ? form & ~to_rm : 0);
      default: return form;
    }
  }

  uint32_t refine_0f(uint32_t form) const {
    const unsigned extension = out_.extension;
    switch (out_.opcode) {
      case 0x00: return extension < 2 ? form : form & ~to_rm;
      case 0x01:  // system instructions, of which xgetbv, rdtscp and rdpkru are the common ones
        if (modrm_ == 0xc0 || modrm_ == 0xc5 || modrm_ == 0xcf || modrm_ == 0xd7) form |= bx;  // SGX, pconfig
        return extension == 4 ? form | to_rm : (out_.rm != no_register ? form | ax | cx | dx : form);
      case 0x1e: return selector_ == Selector::xf3 && extension == 1 ? form | to_rm : form;  // rdssp
      case 0x78: return selector_ == Selector::none ? form | to_rm : form | imm16;
      case 0xae: return selector_ == Selector::xf3 && extension < 2 ? form | to_rm : form;  // rdfsbase
      case 0xba: return extension == 4 ? form & ~to_rm : form;                              // bt
      case 0xc7: return extension == 1 ? form | ax | dx : form;                             // cmpxchg16b
      default: return refine_conversions(form);
    }
  }

  // Opcodes that reach a general register only in their scalar form, or only outside it.
  uint32_t refine_conversions(uint32_t form) const {
    const bool scalar = selector_ == Selector::xf2 || selector_ == Selector::xf3;
    switch (out_.opcode) {
      case 0x2c:
      case 0x2d:
      case 0x78:
      case 0x79: return scalar ? form : form & ~to_reg;
      case 0x7e: return scalar ? form & ~to_rm : form;
      default: return form;
    }
  }

  uint32_t refine_0f3a(uint32_t form) const {
    if (out_.opcode >= 0x14 && out_.opcode <= 0x17) return form | to_rm;  // pextr
    if (out_.opcode == 0x61 || out_.opcode == 0x63) return form | cx;     // pcmpestri, pcmpistri
    return out_.vector && out_.opcode == 0xf0 ? form | to_reg : form;     // rorx
  }

  uint32_t refine_vector(uint32_t form) const {
    const uint8_t opcode = out_.opcode;
    switch (out_.map) {
      case 1:
      case 5: return refine_conversions(form);
      case 2:  // BMI
        if (opcode == 0xf3) return form | to_vvvv;
        if (opcode == 0xf6) return form | to_reg | to_vvvv;
        return opcode >= 0xe0 ? form | to_reg : form;
      case 3: return refine_0f3a(form);
      case 9: return opcode <= 2 ? form | to_vvvv : (opcode == 0x12 ? form | to_rm : form);  // TBM, LWP
      default: return form;
    }
  }

  void read_immediate(uint32_t form) {
    const unsigned operand_size = out_.short_operand && !out_.wide ? 2 : 4;
    if ((form & imm16) != 0) out_.immediate = cursor_.u16();
    if ((form & imm8) != 0) {
      const int64_t byte = cursor_.signed_integer(1);
      out_.immediate = (form & imm16) != 0 ? out_.immediate | (byte & 0xff) << 16 : byte;
    }
    if ((form & imm32) != 0) out_.immediate = cursor_.read<int32_t>();
    if ((form & imm_operand) != 0) out_.immediate = cursor_.signed_integer(operand_size);
    if ((form & imm_full) != 0) out_.immediate = cursor_.signed_integer(out_.wide ? 8 : operand_size);
    if ((form & imm_address) != 0) out_.immediate = cursor_.signed_integer(short_address_ ? 4 : 8);
  }

  uint32_t written_registers(uint32_t form) const {
    if (out_.map == 0 && out_.opcode == 0x90 && reg_code_ == 0) return 0;  // nop, pause
    // Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh.
    const unsigned code_mask = (form & byte_sized) != 0 && rex_ == 0 ? 3 : 15;
    const auto bit = [code_mask](unsigned code) { return 1U << dwarf_number(code & code_mask); };
    uint32_t written = form & implicit_registers;
    if ((form & (to_reg | to_opcode)) != 0) written |= bit(reg_code_);
    if ((form & to_rm) != 0 && out_.rm != no_register) written |= bit(rm_code_);
    if ((form & to_vvvv) != 0) written |= bit(vvvv_code_);
    if ((form & repeatable) != 0 && selector_ >= Selector::xf3) written |= cx;
    return written;
  }

  unsigned extend(unsigned field, uint8_t rex_bit) const { return (field & 7) | ((rex_ & rex_bit) != 0 ? 8 : 0); }

  Cursor cursor_;
  Encoding& out_;
  Selector selector_ = Selector::none;
  bool short_address_ = false;
  uint8_t rex_ = 0;
  uint8_t modrm_ = 0;
  unsigned reg_code_ = 0;
  unsigned rm_code_ = 0;
  unsigned vvvv_code_ = 0;
};

}  // namespace

[[gnu::flatten]] bool parse(const Region& code, uint64_t address, Encoding& encoding) {
  encoding = {};
  return Parser(code.from(address, longest_instruction), encoding).parse();
}

}  // namespace unspool::x86_64
