#include "binary/disassembly.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <vector>

#include "unwind/arch/architectures.h"

namespace unspool::binary {
namespace {

constexpr const char* undecodable = "(bad)";

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
  for (const ZydisFormatterProperty padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                               ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  return formatter;
}

Disassembly by_zydis(bool is_64_bit, const Region& code, uint64_t address) {
  const Region bytes = code.from(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  if (bytes.empty()) return {undecodable};
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                   is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &instruction, operands.data()))) {
    return {undecodable};
  }

  static const ZydisFormatter formatter = make_formatter();
  std::array<char, 256> text;
  const ZyanStatus status =
      ZydisFormatterFormatInstruction(&formatter, &instruction, operands.data(), instruction.operand_count_visible,
                                      text.data(), text.size(), address, nullptr);
  Disassembly result = {ZYAN_FAILED(status) ? undecodable : text.data(), instruction.length};
  result.is_system_call = instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL || instruction.mnemonic == ZYDIS_MNEMONIC_INT;
  if (instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE || instruction.operand_count_visible == 0 ||
      instruction.mnemonic == ZYDIS_MNEMONIC_RET) {
    return result;
  }
  if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    ZydisCalcAbsoluteAddress(&instruction, operands.data(), address, &result.target);
    return result;
  }
  result.is_indirect_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
  // Zydis 4.0 leaves out the star of an indirect jump or call, which then reads like a direct one.
  if (result.text.find('*') == std::string::npos) result.text.insert(result.text.rfind(' ') + 1, 1, '*');
  return result;
}

std::string operation_text(uint16_t machine, const Operation& operation) {
  const std::string reg = operation.reg != no_register ? register_text(machine, operation.reg) : "?";
  const std::string base = register_text(machine, operation.base);
  const std::string sum = operation.base == no_register ? fmt::format("{:#x}", operation.offset)
                          : operation.offset == 0       ? base
                                                        : fmt::format("{}{:+}", base, operation.offset);
  switch (operation.kind) {
    case Operation::Kind::set: return fmt::format("{}={}", reg, sum);
    case Operation::Kind::add: return fmt::format("{}+={}", reg, base);
    case Operation::Kind::subtract: return fmt::format("{}-={}", reg, base);
    case Operation::Kind::load: return fmt::format("{}=[{}]", reg, sum);
    case Operation::Kind::store: return fmt::format("[{}]={}", sum, reg);
    case Operation::Kind::compare: break;
  }
  return fmt::format("compare {} with {}", reg, base);
}

std::string flow_text(uint16_t machine, const Instruction& instruction) {
  const std::string through = register_text(machine, instruction.jump_register);
  switch (instruction.flow) {
    case Flow::next: break;
    case Flow::branch:
    case Flow::branch_unequal: return fmt::format("branch {:#x}", instruction.target);
    case Flow::jump: return fmt::format("jump {:#x}", instruction.target);
    case Flow::call: return fmt::format("call {:#x}", instruction.target);
    case Flow::call_indirect: return "call " + through;
    case Flow::ret: return "return to " + through;
    case Flow::jump_through_slot: return fmt::format("jump [{:#x}]", instruction.target);
    case Flow::jump_table:
    case Flow::jump_indirect: return "jump " + through;
    case Flow::system_call: return "system call";
    case Flow::trap: return "trap";
  }
  if (instruction.signing == Signing::none) return "";
  return instruction.signing == Signing::signs ? "sign ra" : "authenticate ra";
}

template <class Arch>
Disassembly by_own_decoder(const Region& code, uint64_t address) {
  Instruction instruction;
  if (!Arch::decode(code, address, instruction)) return {undecodable, Arch::elf_machine == EM_RISCV ? 2U : 4U};
  std::string word;
  for (unsigned i = instruction.length; i-- > 0;) word += fmt::format("{:02x}", code.from(address, 16).data[i]);
  std::vector<std::string> effects;
  effects.reserve(instruction.operation_count);
  for (const Operation& operation : instruction.effects()) {
    effects.push_back(operation_text(Arch::elf_machine, operation));
  }
  for (uint32_t rest = instruction.clobbered; rest != 0; rest &= rest - 1) {
    effects.push_back(register_text(Arch::elf_machine, std::countr_zero(rest)) + "=?");
  }
  if (const std::string flow = flow_text(Arch::elf_machine, instruction); !flow.empty()) effects.push_back(flow);
  const bool is_direct = instruction.is_branch() || instruction.flow == Flow::jump || instruction.flow == Flow::call;
  return {effects.empty() ? word : fmt::format("{:8}  {}", word, fmt::join(effects, "; ")), instruction.length,
          is_direct ? instruction.target : 0, instruction.flow == Flow::system_call,
          instruction.flow == Flow::call_indirect};
}

}  // namespace

std::string register_text(uint16_t machine, unsigned number) {
  const char* name = nullptr;
  visit_architecture(machine, [&]<class Arch>(Arch) { name = Arch::register_name(number); });
  return name != nullptr ? name : fmt::format("r{}", number);
}

Disassembly disassemble(uint16_t machine, const Region& code, uint64_t address) {
  if (has_mnemonics(machine)) return by_zydis(machine == EM_X86_64, code, address);
  Disassembly result = {undecodable};
  visit_architecture(machine, [&]<class Arch>(Arch) { result = by_own_decoder<Arch>(code, address); });
  return result;
}

}  // namespace unspool::binary
