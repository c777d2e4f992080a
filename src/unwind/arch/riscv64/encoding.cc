#include "unwind/arch/riscv64/encoding.h"

#include "unwind/arch/bits.h"

namespace unspool::unwind {
namespace {

constexpr uint32_t link = 1;
constexpr uint32_t sp = 2;

Fields make(Opcode opcode, uint32_t funct3, uint32_t rd, uint32_t rs1, uint32_t rs2, int64_t immediate,
            uint32_t funct7 = 0) {
  const auto narrow = [](uint32_t value) { return static_cast<uint8_t>(value); };
  return {opcode,      narrow(funct3), narrow(rd), narrow(rs1),
          narrow(rs2), narrow(funct7), 0,          static_cast<int32_t>(immediate)};
}

int64_t immediate_of(uint32_t word, Opcode opcode) {
  const auto at = [&](unsigned high, unsigned low, unsigned shift) { return bits(word, high, low) << shift; };
  switch (opcode) {
    case Opcode::load_upper:
    case Opcode::add_upper_to_pc: return sign_extended(at(31, 12, 12), 32);
    case Opcode::store:
    case Opcode::store_float: return sign_extended(at(31, 25, 5) | at(11, 7, 0), 12);
    case Opcode::branch: return sign_extended(at(31, 31, 12) | at(7, 7, 11) | at(30, 25, 5) | at(11, 8, 1), 13);
    case Opcode::jump: return sign_extended(at(31, 31, 20) | at(19, 12, 12) | at(20, 20, 11) | at(30, 21, 1), 21);
    default: return signed_bits(word, 31, 20);
  }
}

class Compressed {
 public:
  explicit Compressed(uint16_t word) : word_(word) {}

  Fields expand() const {
    switch (bits(word_, 1, 0)) {
      case 0: return through_register();
      case 1: return with_constant();
      default: return through_sp_or_registers();
    }
  }

 private:
  uint32_t at(unsigned high, unsigned low, unsigned shift) const { return bits(word_, high, low) << shift; }
  uint32_t group() const { return bits(word_, 15, 13); }
  uint32_t first() const { return bits(word_, 11, 7); }
  uint32_t second() const { return bits(word_, 6, 2); }
  uint32_t short_first() const { return 8 + bits(word_, 9, 7); }
  uint32_t short_second() const { return 8 + bits(word_, 4, 2); }
  int64_t small_constant() const { return sign_extended(at(12, 12, 5) | at(6, 2, 0), 6); }

  // In both groups of accesses: 1 to 3 load and 5 to 7 store a double, a word and a whole register.
  Fields access(uint32_t reg, uint32_t base, uint32_t offset) const {
    const bool is_float = group() % 4 == 1;
    const uint32_t width = group() % 4 == 2 ? 2 : 3;
    if (group() < 4) return make(is_float ? Opcode::load_float : Opcode::load, width, reg, base, 0, offset);
    return make(is_float ? Opcode::store_float : Opcode::store, width, 0, base, reg, offset);
  }

  Fields through_register() const {
    if (group() == 0) {
      const uint32_t offset = at(12, 11, 4) | at(10, 7, 6) | at(6, 6, 2) | at(5, 5, 3);
      return offset == 0 ? Fields{} : make(Opcode::with_immediate, 0, short_second(), sp, 0, offset);
    }
    if (group() == 4) {  // bytes and halves
      if (bit(word_, 12)) return {};
      const bool is_half = bit(word_, 10);
      const uint32_t offset = at(5, 5, 1) | (is_half ? 0 : at(6, 6, 0));
      return bit(word_, 11) ? make(Opcode::store, is_half, 0, short_first(), short_second(), offset)
                            : make(Opcode::load, is_half, short_second(), short_first(), 0, offset);
    }
    return access(short_second(), short_first(),
                  at(12, 10, 3) | (group() % 4 == 2 ? at(6, 6, 2) | at(5, 5, 6) : at(6, 5, 6)));
  }

  Fields with_constant() const {
    switch (group()) {
      case 0: return make(Opcode::with_immediate, 0, first(), first(), 0, small_constant());
      case 1: return make(Opcode::word_with_immediate, 0, first(), first(), 0, small_constant());
      case 2: return make(Opcode::with_immediate, 0, first(), 0, 0, small_constant());
      case 3:
        if (first() != sp) return make(Opcode::load_upper, 0, first(), 0, 0, small_constant() * 4096);
        return make(Opcode::with_immediate, 0, sp, sp, 0,
                    sign_extended(at(12, 12, 9) | at(6, 6, 4) | at(5, 5, 6) | at(4, 3, 7) | at(2, 2, 5), 10));
      case 4: {
        // Of shifts, logic and arithmetic on words, all that matters is which register they write.
        const bool subtracts = (word_ & 0x1c60) == 0x0c00;
        return make(Opcode::with_registers, subtracts ? 0 : 4, short_first(), short_first(), short_second(), 0, 0x20);
      }
      case 5:
        return make(Opcode::jump, 0, 0, 0, 0,
                    sign_extended(at(12, 12, 11) | at(11, 11, 4) | at(10, 9, 8) | at(8, 8, 10) | at(7, 7, 6) |
                                      at(6, 6, 7) | at(5, 3, 1) | at(2, 2, 5),
                                  12));
      default:
        return make(Opcode::branch, group() - 6, 0, short_first(), 0,
                    sign_extended(at(12, 12, 8) | at(11, 10, 3) | at(6, 5, 6) | at(4, 3, 1) | at(2, 2, 5), 9));
    }
  }

  Fields through_sp_or_registers() const {
    switch (group()) {
      case 0: return make(Opcode::with_immediate, 1, first(), first(), 0, at(12, 12, 5) | at(6, 2, 0));
      case 1:
      case 3: return access(first(), sp, at(12, 12, 5) | at(6, 5, 3) | at(4, 2, 6));
      case 2: return access(first(), sp, at(12, 12, 5) | at(6, 4, 2) | at(3, 2, 6));
      case 6: return access(second(), sp, at(12, 9, 2) | at(8, 7, 6));
      case 4: break;
      default: return access(second(), sp, at(12, 10, 3) | at(9, 7, 6));
    }
    if (second() != 0) return make(Opcode::with_registers, 0, first(), bit(word_, 12) ? first() : 0, second(), 0);
    if (first() != 0) return make(Opcode::jump_to_register, 0, bit(word_, 12) ? link : 0, first(), 0, 0);
    return bit(word_, 12) ? make(Opcode::system, 0, 0, 0, 0, 1) : Fields{};
  }

  uint16_t word_;
};

}  // namespace

Fields read_fields(const Region& code, uint64_t address) {
  uint16_t half = 0;
  uint32_t word = 0;
  Fields fields;
  if (address % 2 != 0 || !code.read(address, half)) return fields;
  if (half % 4 != 3) {
    fields = Compressed(half).expand();
    fields.length = 2;
  } else if (code.read(address, word)) {
    const auto opcode = static_cast<Opcode>(bits(word, 6, 0));
    fields = make(opcode, bits(word, 14, 12), bits(word, 11, 7), bits(word, 19, 15), bits(word, 24, 20),
                  immediate_of(word, opcode), bits(word, 31, 25));
    fields.length = 4;
  }
  return fields;
}

}  // namespace unspool::unwind
