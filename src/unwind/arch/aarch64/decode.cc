// What an A64 instruction does to the general registers, the stack and the flow of control. Of the others it tells only
// which general registers they write. The groups are those of the architecture manual's index by encoding.

#include <bit>

#include "unwind/arch/aarch64/traits.h"
#include "unwind/arch/bits.h"

namespace unspool {
namespace {

using Kind = Operation::Kind;

class Decoder {
 public:
  Decoder(const Region& code, uint64_t address, Instruction& result)
      : code_(code), address_(address), word_(word_in<uint32_t>(code, address)), result_(result) {}

  bool decode() {
    switch (field(28, 25)) {
      case 0b0000: return flag(31) || (field(31, 16) == 0 && end(Flow::trap));  // SME, or udf
      case 0b0010: return scalable_vector();
      case 0b1000:
      case 0b1001: return with_immediate();
      case 0b1010:
      case 0b1011: return branch_or_system();
      case 0b0100:
      case 0b0110:
      case 0b1100:
      case 0b1110: return load_or_store();
      case 0b0101:
      case 0b1101: return with_registers();
      case 0b0111:
      case 0b1111: return floating_point();
      default: return false;
    }
  }

 private:
  uint32_t field(unsigned high, unsigned low) const { return bits(word_, high, low); }
  bool flag(unsigned position) const { return bit(word_, position); }
  bool is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
  uint32_t earlier(uint64_t count) const { return word_in<uint32_t>(code_, address_ - 4 * count); }

  // Register 31 is sp in some places and zero in others.
  uint8_t or_sp(unsigned low) const { return static_cast<uint8_t>(field(low + 4, low)); }
  uint8_t or_zero(unsigned low) const { return or_sp(low) == 31 ? no_register : or_sp(low); }

  bool clobber(uint8_t reg) {
    if (reg != no_register) result_.clobbered |= 1U << reg;
    return true;
  }

  bool set(uint8_t reg, uint8_t base, int64_t offset = 0) {
    if (reg != no_register) result_.append(Kind::set, reg, base, offset);
    return true;
  }

  bool end(Flow flow, uint64_t target = 0) {
    result_.flow = flow;
    result_.target = target;
    return true;
  }

  bool sign_link(bool signs) {
    result_.signing = signs ? Signing::signs : Signing::authenticates;
    return true;
  }

  uint64_t relative(unsigned high, unsigned low) const { return address_ + 4 * signed_bits(word_, high, low); }

  static int64_t page_distance(uint32_t word) { return signed_bits(word, 23, 5) * 4 + bits(word, 30, 29); }

  bool with_immediate() {
    const bool is_wide = flag(31);
    switch (field(25, 23)) {
      case 0b000:
      case 0b001: {
        const uint64_t address =
            flag(31) ? (address_ & ~0xfffULL) + 4096 * page_distance(word_) : address_ + page_distance(word_);
        return set(or_zero(0), no_register, static_cast<int64_t>(address));
      }
      case 0b010: {
        const uint8_t target = flag(29) ? or_zero(0) : or_sp(0);
        const int64_t amount = int64_t{field(21, 10)} << (flag(22) ? 12 : 0);
        return is_wide ? set(target, or_sp(5), flag(30) ? -amount : amount) : clobber(target);
      }
      case 0b011: return clobber(flag(22) ? or_zero(0) : or_sp(0));
      case 0b100: {
        const uint8_t target = field(30, 29) == 0b11 ? or_zero(0) : or_sp(0);
        const bool is_move = field(30, 29) == 0b01 && or_zero(5) == no_register;
        return is_move ? set(target, no_register, narrowed(bit_pattern())) : clobber(target);
      }
      case 0b101: return move_halfword();
      default: return clobber(or_zero(0));
    }
  }

  int64_t narrowed(uint64_t value) const { return static_cast<int64_t>(flag(31) ? value : value & UINT32_MAX); }

  // A logical immediate: a run of ones, rotated within an element, and that repeated.
  uint64_t bit_pattern() const {
    const unsigned size = std::bit_floor(field(22, 22) << 6 | (~field(15, 10) & 0x3f) | 1);
    uint64_t pattern = (uint64_t{2} << (field(15, 10) & (size - 1))) - 1;
    for (unsigned filled = size; filled < 64; filled *= 2) pattern |= pattern << filled;
    return std::rotr(pattern, static_cast<int>(field(21, 16)));
  }

  bool move_halfword() {
    const uint64_t value = uint64_t{field(20, 5)} << 16 * field(22, 21);
    switch (field(30, 29)) {
      case 0b00: return set(or_zero(0), no_register, narrowed(~value));
      case 0b10: return set(or_zero(0), no_register, narrowed(value));
      case 0b11: {
        // A size of over 64 KB takes a movz of the low half and then this.
        const bool adds = (earlier(1) & 0x7fe0001f) == (0x52800000 | field(4, 0)) && field(22, 21) != 0;
        return adds ? set(or_zero(0), or_zero(0), static_cast<int64_t>(value)) : clobber(or_zero(0));
      }
      default: return false;
    }
  }

  bool branch_or_system() {
    if (field(30, 26) == 0b00101) return end(flag(31) ? Flow::call : Flow::jump, relative(25, 0));
    if (field(30, 25) == 0b011010) return end(Flow::branch, relative(23, 5));
    if (field(30, 25) == 0b011011) return end(Flow::branch, relative(18, 5));
    if (field(31, 24) == 0b01010100) {
      constexpr uint32_t not_equal = 1;
      constexpr uint32_t always = 14;
      const uint32_t condition = field(3, 0);
      return end(condition >= always ? Flow::jump : (condition == not_equal ? Flow::branch_unequal : Flow::branch),
                 relative(23, 5));
    }
    if (is(0xffe0001f, 0xd4000001)) return clobber(0) && end(Flow::system_call);
    if (field(31, 24) == 0b11010100) return field(23, 21) == 0 || end(Flow::trap);
    if (is(0xffffff1f, 0xd503231f)) return sign_link(!flag(7));  // paciasp, autiasp and their kin
    if (field(31, 22) == 0b1101010100) return !flag(21) || clobber(or_zero(0));
    return field(31, 25) == 0b1101011 && branch_to_register();
  }

  bool branch_to_register() {
    const bool authenticates_link = field(24, 21) == 0b0010 && flag(11);
    const uint8_t through = authenticates_link ? AArch64::return_column : or_zero(5);
    result_.jump_register = through;
    switch (field(23, 21)) {
      case 0b000: return through == AArch64::return_column ? end(Flow::ret) : jump_to_register(through);
      case 0b001: return end(Flow::call_indirect);
      case 0b010: return end(Flow::ret);
      default: return end(Flow::trap);
    }
  }

  bool jump_to_register(uint8_t through) {
    // A PLT's stub is: adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; perhaps autia1716; br x17.
    const uint64_t length = earlier(1) == 0xd503219f ? 4 : 3;
    if (through == 17 && (earlier(length) & 0x9f00001f) == 0x90000010 &&
        (earlier(length - 1) & 0xffc003ff) == 0xf9400211) {
      // The first stub saves x16 and x30, and the lazy resolver pops them.
      if (earlier(length + 1) == 0xa9bf7bf0) set(AArch64::sp, AArch64::sp, 16);
      const uint64_t page = ((address_ - 4 * length) & ~0xfffULL) + 4096 * page_distance(earlier(length));
      return end(Flow::jump_through_slot, page + uint64_t{8} * bits(earlier(length - 1), 21, 10));
    }
    // A veneer for a far target is: adrp x16, page; add x16, x16, offset; br x16.
    if (through == 16 && (earlier(2) & 0x9f00001f) == 0x90000010 && (earlier(1) & 0xffc003ff) == 0x91000210) {
      return end(Flow::jump,
                 ((address_ - 8) & ~0xfffULL) + 4096 * page_distance(earlier(2)) + bits(earlier(1), 21, 10));
    }
    // A switch adds its case's distance, in words, to a base.
    for (uint64_t back = 1; back <= 4; ++back) {
      const uint32_t before = earlier(back);
      if (bits(before, 4, 0) != through) continue;
      return end(bits(before, 31, 24) == 0x8b && bits(before, 12, 10) == 2 ? Flow::jump_table : Flow::jump_indirect);
    }
    return end(Flow::jump_indirect);
  }

  enum class Indexing : uint8_t { offset, before, after };

  struct Access {
    bool loads;
    bool is_general;  // otherwise it moves vector registers
    int64_t size;     // of each register's part
    int64_t offset;
    Indexing indexing;
  };

  bool load_or_store() {
    if (field(29, 24) == 0b001000) return exclusive_or_ordered();
    if (is(0xbe000000, 0x0c000000)) return !flag(23) || clobber(or_sp(5));  // vector structures
    if (is(0x3b000000, 0x19000000)) return tags_or_blocks();
    if (is(0x3b000000, 0x18000000)) return flag(26) || field(31, 30) == 0b11 || clobber(or_zero(0));  // from a literal
    if (field(29, 27) == 0b101) return pair();
    return field(29, 27) == 0b111 && single();
  }

  bool exclusive_or_ordered() {
    const bool is_pair = flag(21) && !flag(23);
    if (flag(21) && flag(23)) return clobber(or_zero(16));  // cas
    if (is_pair && !flag(31)) {                             // casp
      return clobber(or_zero(16)) && (or_sp(16) >= 30 || clobber(or_sp(16) + 1));
    }
    if (flag(22)) return clobber(or_zero(0)) && (!is_pair || clobber(or_zero(10)));
    return flag(23) || clobber(or_zero(16));
  }

  bool tags_or_blocks() {
    if (flag(21)) {
      if (flag(10)) return set(or_sp(5), or_sp(5), 16 * signed_bits(word_, 20, 12));
      return flag(11) || !flag(22) || clobber(or_zero(0));
    }
    if (flag(10)) return clobber(or_zero(0)) && clobber(or_zero(5)) && (field(23, 22) == 0b11 || clobber(or_zero(16)));
    return flag(26) || field(23, 22) == 0 || clobber(or_zero(0));
  }

  bool pair() {
    const uint32_t width = field(31, 30);
    if (width == 0b11) return false;
    const bool stores_tag = width == 0b01 && !flag(26) && !flag(22);
    const int64_t size = flag(26) ? 4 << width : (width == 0b10 || stores_tag ? 8 : 4);
    const Indexing indexing = !flag(23) ? Indexing::offset : (flag(24) ? Indexing::before : Indexing::after);
    return transfer({flag(22), !flag(26), size, signed_bits(word_, 21, 15) * (stores_tag ? 16 : size), indexing}, true);
  }

  bool single() {
    const bool is_general = !flag(26);
    const int64_t size = !is_general && flag(23) ? 16 : 1 << field(31, 30);
    const bool loads = is_general ? field(23, 22) != 0 : flag(22);
    if (!flag(24) && flag(21) && field(11, 10) != 0b10) {  // atomic, or with an authenticated base
      return is_general && clobber(or_zero(0)) && (field(11, 10) != 0b11 || clobber(or_sp(5)));
    }
    if (is_general && size == 8 && flag(23)) return true;  // a prefetch
    if (flag(24)) return transfer({loads, is_general, size, field(21, 10) * size, Indexing::offset}, false);
    if (flag(21)) return !loads || !is_general || clobber(or_zero(0));  // with an index
    const Indexing indexing = !flag(10) ? Indexing::offset : (flag(11) ? Indexing::before : Indexing::after);
    return transfer({loads, is_general, size, signed_bits(word_, 20, 12), indexing}, false);
  }

  bool transfer(const Access& access, bool is_pair) {
    const uint8_t base = or_sp(5);
    if (access.indexing == Indexing::before) set(base, base, access.offset);
    const int64_t offset = access.indexing == Indexing::offset ? access.offset : 0;
    const bool overwrites_base = access.loads && or_zero(0) == base;
    if (!overwrites_base) transfer_one(access, or_zero(0), base, offset);
    if (is_pair) transfer_one(access, or_zero(10), base, offset + access.size);
    if (overwrites_base) transfer_one(access, or_zero(0), base, offset);
    return access.indexing != Indexing::after || set(base, base, access.offset);
  }

  void transfer_one(const Access& access, uint8_t reg, uint8_t base, int64_t offset) {
    const bool is_whole = access.is_general && access.size == 8;
    if (!access.loads) {
      result_.append(Kind::store, is_whole ? reg : no_register, base, offset);
    } else if (is_whole && reg != no_register) {
      result_.append(Kind::load, reg, base, offset);
    } else if (access.is_general) {
      clobber(reg);
    }
  }

  bool with_registers() {
    if (is(0xffe0ffe0, 0xaa0003e0)) return set(or_zero(0), or_zero(16));  // mov
    if (field(28, 24) == 0b01011) return add_or_subtract();
    if (field(28, 21) == 0b11010010) return true;                                       // a conditional comparison
    if (field(28, 21) == 0b11010000) return field(15, 10) != 0 || clobber(or_zero(0));  // or it only sets flags
    if (is(0xffffc81f, 0xdac1001e)) return sign_link(!flag(12));
    if (is(0xffff0000, 0xdac10000)) return true;                         // signs an address, or takes its signature off
    return clobber(is(0xffe0fc00, 0x9ac01000) ? or_sp(0) : or_zero(0));  // irg may write sp
  }

  bool add_or_subtract() {
    const bool is_extended = flag(21);
    const bool subtracts = flag(30);
    const uint8_t target = is_extended && !flag(29) ? or_sp(0) : or_zero(0);
    const uint8_t left = is_extended ? or_sp(5) : or_zero(5);
    const uint8_t right = or_zero(16);
    const bool is_plain = flag(31) && (is_extended ? field(14, 10) == 0b11000 : field(15, 10) == 0);
    if (!is_plain || left == no_register || right == no_register) return clobber(target);
    if (target == no_register) {
      if (subtracts) result_.append(Kind::compare, left, right);
    } else if (target != right) {
      if (target != left) set(target, left);
      result_.append(subtracts ? Kind::subtract : Kind::add, target, right);
    } else if (subtracts) {
      clobber(target);
    } else {
      result_.append(Kind::add, target, left);
    }
    return true;
  }

  bool floating_point() {
    const uint32_t operation = field(18, 16);
    const bool to_integer = is(0x7f20fc00, 0x1e200000) && operation != 2 && operation != 3 && operation != 7;
    const bool to_fixed_point = is(0x7f200000, 0x1e000000) && operation < 2;
    const bool from_element = is(0xbfe0ec00, 0x0e002c00);
    return !(to_integer || to_fixed_point || from_element) || clobber(or_zero(0));
  }

  bool scalable_vector() {
    if (is(0xffa0f000, 0x04205000)) return clobber(or_sp(0));  // addvl and its kin
    const bool counts = is(0xfffff000, 0x04bf5000) || is(0xff20e000, 0x0420e000) || is(0xff38c000, 0x25208000) ||
                        is(0xff38f800, 0x25288800);
    const bool extracts = is(0xff2ee000, 0x0520a000);
    return !(counts || extracts) || clobber(or_zero(0));
  }

  const Region& code_;
  uint64_t address_;
  uint32_t word_;
  Instruction& result_;
};

}  // namespace

bool AArch64::decode(const Region& code, uint64_t address, Instruction& instruction) {
  instruction.reset(4);
  return address % 4 == 0 && code.contains(address, 4) && Decoder(code, address, instruction).decode();
}

}  // namespace unspool
