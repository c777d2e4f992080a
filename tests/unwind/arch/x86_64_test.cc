// The x86-64 decoder against Zydis. UNSPOOL_DECODE_FILES may name more binaries, separated by colons.

#include <Zydis/Zydis.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "binary/binary.h"
#include "harness/bytes.h"
#include "harness/folded.h"
#include "harness/system_binaries.h"
#include "support/text.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::test {
namespace {

using Kind = Operation::Kind;
constexpr uint8_t rsp = X86_64::rsp;
constexpr uint8_t rbp = X86_64::rbp;

uint8_t dwarf_number(ZydisRegister reg) {
  static constexpr uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15) return no_register;
  return numbers[ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX];
}

// What unwind/arch/instruction.h asks for, worked out from Zydis's mnemonic and operands.
class Reference {
 public:
  Reference() { ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); }

  bool decode(const Region& code, uint64_t address) {
    const Region bytes = code.from(address);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, bytes.data, bytes.size, &in_, operands_))) return false;
    // The Xeon Phi coprocessor gave its own meanings to some encodings.
    if (in_.meta.isa_ext == ZYDIS_ISA_EXT_KNC || in_.meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
        in_.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
      return false;
    address_ = address;
    out_ = {.length = in_.length};
    find_flow();
    find_operations();
    // The header of a PLT stands for the resolver too.
    if (out_.flow == Flow::jump_through_slot && code.matches(address - 6, "\xff\x35"))
      out_.append(Kind::set, rsp, rsp, 16);
    return true;
  }

  const Instruction& expected() const { return out_; }
  const char* mnemonic() const { return ZydisMnemonicGetString(in_.mnemonic); }

  uint32_t written() const {
    uint32_t mask = 0;
    for (unsigned i = 0; i < in_.operand_count; ++i) {
      if ((operands_[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 && reg(i) != no_register) mask |= 1U << reg(i);
    }
    return mask;
  }

  // Writes that Zydis leaves out, and those that the decoder assumes of rare instructions.
  uint32_t also_allowed() const {
    constexpr uint32_t rax = 1U << X86_64::rax;
    constexpr uint32_t rcx_rdx = 1U << X86_64::rcx | 1U << X86_64::rdx;
    constexpr uint32_t rsi_rdi = 1U << X86_64::rsi | 1U << X86_64::rdi;
    if (in_.mnemonic == ZYDIS_MNEMONIC_SYSCALL || in_.mnemonic == ZYDIS_MNEMONIC_INT) return rax;
    if (in_.meta.category == ZYDIS_CATEGORY_STRINGOP || in_.meta.category == ZYDIS_CATEGORY_IOSTRINGOP) return rsi_rdi;
    if (in_.meta.category == ZYDIS_CATEGORY_PADLOCK) return rax | rcx_rdx | rsi_rdi;
    if (in_.opcode_map == ZYDIS_OPCODE_MAP_0F && in_.opcode == 0x01) return rax | rcx_rdx;
    return out_.flow == Flow::jump_through_slot ? 1U << rsp : 0;
  }

 private:
  uint8_t reg(unsigned i) const {
    return operands_[i].type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operands_[i].reg.value) : no_register;
  }
  bool is_immediate(unsigned i) const { return operands_[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE; }
  bool is_rip_relative(unsigned i) const { return is_plain_memory(i) && operands_[i].mem.base == ZYDIS_REGISTER_RIP; }
  bool is_based(unsigned i) const { return is_plain_memory(i) && base(i) != no_register; }
  uint8_t base(unsigned i) const { return dwarf_number(operands_[i].mem.base); }
  int64_t displacement(unsigned i) const { return operands_[i].mem.disp.value; }

  bool is_plain_memory(unsigned i) const {
    const ZydisDecodedOperand& operand = operands_[i];
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
           in_.address_width == 64 &&
           (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
            (operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS));
  }

  uint64_t absolute(unsigned i) const {
    ZyanU64 address = 0;
    ZydisCalcAbsoluteAddress(&in_, &operands_[i], address_, &address);
    return address;
  }

  void find_flow() {
    const bool is_far = in_.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    const bool is_direct = is_immediate(0) && operands_[0].imm.is_relative != 0;
    switch (is_far ? ZYDIS_MNEMONIC_UD2 : in_.mnemonic) {
      case ZYDIS_MNEMONIC_CALL: out_.flow = is_direct ? Flow::call : Flow::call_indirect; break;
      case ZYDIS_MNEMONIC_JMP:
        out_.flow = is_direct ? Flow::jump : (is_rip_relative(0) ? Flow::jump_through_slot : Flow::jump_indirect);
        break;
      case ZYDIS_MNEMONIC_JNZ: out_.flow = Flow::branch_unequal; break;
      case ZYDIS_MNEMONIC_RET: out_.flow = Flow::ret; return;
      case ZYDIS_MNEMONIC_SYSCALL: out_.flow = Flow::system_call; return;
      default:
        if (is_far || is_trap()) {
          out_.flow = Flow::trap;
          return;
        }
        if (in_.operand_count == 0 || !is_direct) return;
        out_.flow = Flow::branch;
    }
    if (is_direct || is_rip_relative(0)) out_.target = absolute(0);
  }

  bool is_trap() const {
    static constexpr ZydisMnemonic traps[] = {ZYDIS_MNEMONIC_UD0,    ZYDIS_MNEMONIC_UD1,      ZYDIS_MNEMONIC_UD2,
                                              ZYDIS_MNEMONIC_INT1,   ZYDIS_MNEMONIC_INT3,     ZYDIS_MNEMONIC_HLT,
                                              ZYDIS_MNEMONIC_IRET,   ZYDIS_MNEMONIC_IRETD,    ZYDIS_MNEMONIC_IRETQ,
                                              ZYDIS_MNEMONIC_SYSRET, ZYDIS_MNEMONIC_SYSENTER, ZYDIS_MNEMONIC_SYSEXIT,
                                              ZYDIS_MNEMONIC_RSM,    ZYDIS_MNEMONIC_UIRET};
    for (const ZydisMnemonic trap : traps) {
      if (in_.mnemonic == trap) return true;
    }
    return false;
  }

  void find_operations() {
    const int size = in_.operand_width / 8;
    const bool has_operand = in_.operand_count_visible > 0;
    if (in_.meta.category == ZYDIS_CATEGORY_PUSH) {
      if (size == 8) out_.append(Kind::store, has_operand ? reg(0) : no_register, rsp, -8);
      out_.append(Kind::set, rsp, rsp, -size);
    } else if (in_.meta.category == ZYDIS_CATEGORY_POP) {
      out_.append(Kind::set, rsp, rsp, size);
      if (size == 8 && has_operand && reg(0) != no_register) out_.append(Kind::load, reg(0), rsp, -8);
    } else if (in_.mnemonic == ZYDIS_MNEMONIC_MOV && size >= 4 && reg(0) != no_register && is_immediate(1)) {
      out_.append(Kind::set, reg(0), no_register, operands_[1].imm.value.s & (size == 4 ? int64_t{UINT32_MAX} : -1));
    } else if (size == 8) {
      find_wide_operations();
    }
  }

  void find_wide_operations() {
    const uint8_t left = reg(0);
    const uint8_t right = reg(1);
    const bool has_two_registers = left != no_register && right != no_register;
    const bool adds = in_.mnemonic == ZYDIS_MNEMONIC_ADD;
    switch (in_.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
        if (has_two_registers) out_.append(Kind::set, left, right);
        if (left != no_register && is_based(1)) out_.append(Kind::load, left, base(1), displacement(1));
        if (is_based(0) && operands_[0].size == 64) out_.append(Kind::store, right, base(0), displacement(0));
        break;
      case ZYDIS_MNEMONIC_LEA:
        if (is_based(1)) out_.append(Kind::set, left, base(1), displacement(1));
        if (is_rip_relative(1)) out_.append(Kind::set, left, no_register, static_cast<int64_t>(absolute(1)));
        break;
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB:
        if (has_two_registers) out_.append(adds ? Kind::add : Kind::subtract, left, right);
        if (left != no_register && is_immediate(1))
          out_.append(Kind::set, left, left, (adds ? 1 : -1) * operands_[1].imm.value.s);
        break;
      case ZYDIS_MNEMONIC_CMP:
        if (has_two_registers) out_.append(Kind::compare, left, right);
        break;
      case ZYDIS_MNEMONIC_XCHG:
        if (has_two_registers && left == right) out_.append(Kind::set, left, left);
        if (has_two_registers && (left == rsp) != (right == rsp))
          out_.append(Kind::set, left == rsp ? right : left, rsp);
        break;
      case ZYDIS_MNEMONIC_LEAVE:
        out_.append(Kind::set, rsp, rbp, 8);
        out_.append(Kind::load, rbp, rsp, -8);
        break;
      case ZYDIS_MNEMONIC_ENTER:
        if (operands_[1].imm.value.u != 0) break;
        out_.append(Kind::store, rbp, rsp, -8);
        out_.append(Kind::set, rbp, rsp, -8);
        out_.append(Kind::set, rsp, rbp, -operands_[0].imm.value.s);
        break;
      default: break;
    }
  }

  ZydisDecoder decoder_ = {};
  ZydisDecodedInstruction in_ = {};
  ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT] = {};
  uint64_t address_ = 0;
  Instruction out_ = {};
};

bool same_operation(const Operation& left, const Operation& right) {
  const bool mirrored = left.kind == Kind::compare && left.reg == right.base && left.base == right.reg;
  return left.kind == right.kind && left.offset == right.offset &&
         (mirrored || (left.reg == right.reg && left.base == right.base));
}

// Null if there is none. Unless `exact`, the decoder may say less: no operations, or more registers clobbered.
const char* disagreement(const Reference& reference, const Region& code, uint64_t address, bool exact) {
  const Instruction& expected = reference.expected();
  Instruction decoded;
  if (!X86_64::decode(code, address, decoded)) return "not decoded";
  if (decoded.length != expected.length) return "length";
  if ((decoded.flow == Flow::jump_table ? Flow::jump_indirect : decoded.flow) != expected.flow) return "flow";
  if (decoded.target != expected.target) return "target";
  if (decoded.is_call() && !X86_64::follows_call(code, address + decoded.length)) return "follows_call";
  if (decoded.operation_count != expected.operation_count && (exact || decoded.operation_count != 0))
    return "operation count";
  uint32_t written = decoded.clobbered;
  for (unsigned i = 0; i < decoded.operation_count; ++i) {
    const Operation& operation = decoded.operations[i];
    if (!same_operation(operation, expected.operations[i])) return "operation";
    if (operation.kind == Kind::store || operation.kind == Kind::compare) continue;
    if (exact && (decoded.clobbered >> operation.reg & 1) != 0) return "described register clobbered";
    written |= 1U << operation.reg;
  }
  if (decoded.flow == Flow::trap) return nullptr;
  const uint32_t truly_written =
      reference.written() & ~(decoded.is_call() || decoded.flow == Flow::ret ? 1U << rsp : 0);
  if ((truly_written & ~written) != 0) return "write missed";
  return exact && (written & ~truly_written) != 0 && (written & ~truly_written & ~reference.also_allowed()) != 0
             ? "write invented"
             : nullptr;
}

struct Comparison {
  // The instruction's length, or 0 if Zydis knows none there.
  unsigned add(const Region& code, uint64_t address, bool exact) {
    if (!reference.decode(code, address)) return 0;
    ++count;
    const unsigned length = reference.expected().length;
    if (const char* fault = disagreement(reference, code, address, exact)) {
      faults.try_emplace(std::string(reference.mnemonic()) + ": " + fault, to_hex({code.from(address).data, length}));
    }
    return length;
  }

  std::string report() const {
    std::string text;
    for (const auto& [fault, example] : faults) text.append(fault).append(" in ").append(example).append("\n");
    return text;
  }

  Reference reference;
  int count = 0;
  std::map<std::string, std::string> faults;
};

std::vector<std::string> binaries() {
  std::vector<std::string> names = {"libc.so.6", "libm.so.6", "libcrypto.so.3", "libstdc++.so.6", "cc1plus"};
  if (const char* more = std::getenv("UNSPOOL_DECODE_FILES")) {
    for (const std::string& path : split(more, ':')) names.push_back(path);
  }
  return names;
}

class RealCode : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, RealCode, testing::ValuesIn(binaries()));

TEST_P(RealCode, DecodesAsZydisDoes) {
  const auto binary =
      binary::Binary::open(GetParam().find('/') != std::string::npos ? GetParam() : system_binary(GetParam()));
  Comparison comparison;
  FdeReader reader(binary->eh_frame());
  for (Fde fde; reader.next(fde);) {
    const Region code = binary->image().code_at(fde.start);
    // A signal trampoline's FDE starts a byte early, for the sake of unwinders that look before a return address.
    uint64_t address = fde.start + (fde.cie.signal_frame ? 1 : 0);
    for (unsigned length = 1; length != 0 && address < fde.end; address += length)
      length = comparison.add(code, address, true);
  }
  EXPECT_TRUE(comparison.faults.empty()) << comparison.report();
  EXPECT_GT(comparison.count, 10000);
  RecordProperty("instructions", comparison.count);
}

TEST(RandomBytes, DecodeAsZydisDoes) {
  std::vector<Bytes> starts;
  for (const char* prefix : {"", "66", "f2", "f3", "67", "64", "48", "4d", "41", "6648", "f348", "f0"}) {
    for (const char* escape : {"", "0f", "0f38", "0f3a", "0f01"}) starts.push_back(hex(prefix) + hex(escape));
  }
  for (const char* vector :
       {"c5", "c4e1", "c4e2", "c443", "62f1", "62f2", "6273", "62f5", "62f6", "8fe8", "8fe9", "8fea"}) {
    starts.insert(starts.end(), 3, hex(vector));
  }
  std::mt19937_64 random(1);
  Comparison comparison;
  for (int round = 0; round < 3'000'000; ++round) {
    uint64_t words[2] = {random(), random()};
    const Bytes& start = starts[random() % starts.size()];
    if (!start.empty()) std::memcpy(words, start.data(), start.size());
    comparison.add({reinterpret_cast<const uint8_t*>(words), sizeof words, 0x7000'0000'0000}, 0x7000'0000'0000, false);
  }
  EXPECT_TRUE(comparison.faults.empty()) << comparison.report();
  EXPECT_GT(comparison.count, 500'000);
  RecordProperty("instructions", comparison.count);
}

TEST(Decoder, TellsASwitchFromATailCall) {
  const std::pair<const char*, Flow> cases[] = {
      {"4801d0 ffe0", Flow::jump_table},            // add %rdx,%rax; jmp *%rax
      {"909090 ff24c500104000", Flow::jump_table},  // jmp *0x401000(,%rax,8)
      {"909090 3effe0", Flow::jump_table},          // notrack jmp *%rax
      {"4801d1 ffe0", Flow::jump_indirect},         // add %rdx,%rcx; jmp *%rax
      {"488b07 ff6010", Flow::jump_indirect},       // mov (%rdi),%rax; jmp *0x10(%rax)
  };
  for (const auto& [text, flow] : cases) {
    Bytes code = hex(text);
    Instruction instruction;
    ASSERT_TRUE(X86_64::decode(region_of(code), 3, instruction));
    EXPECT_EQ(instruction.flow, flow) << text;
    EXPECT_FALSE(X86_64::follows_call(region_of(code), code.size())) << text;
    code.pop_back();
    EXPECT_FALSE(X86_64::decode(region_of(code), 3, instruction)) << text;
  }
}

}  // namespace
}  // namespace unspool::test
