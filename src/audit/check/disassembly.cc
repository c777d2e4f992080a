#include "audit/check/disassembly.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <vector>

#include "audit/check/row_text.h"
#include "unwind/arch/architectures.h"

namespace unspool::check {
namespace {

std::string by_zydis(const Region& code, uint64_t address) {
  const Region bytes = code.from(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  if (bytes.empty()) return "(bad)";
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &instruction, operands.data()))) {
    return "(bad)";
  }

  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const ZydisFormatterProperty padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                               ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  std::array<char, 256> text;
  const ZyanStatus status =
      ZydisFormatterFormatInstruction(&formatter, &instruction, operands.data(), instruction.operand_count_visible,
                                      text.data(), text.size(), address, nullptr);
  return ZYAN_FAILED(status) ? "(bad)" : text.data();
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
std::string by_own_decoder(const Region& code, uint64_t address) {
  Instruction instruction;
  if (!Arch::decode(code, address, instruction)) return "(bad)";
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
  return effects.empty() ? word : fmt::format("{:8}  {}", word, fmt::join(effects, "; "));
}

}  // namespace

std::string disassemble(uint16_t machine, const Region& code, uint64_t address) {
  if (machine == EM_X86_64) return by_zydis(code, address);
  std::string text = "(bad)";
  visit_architecture(machine, [&]<class Arch>(Arch) { text = by_own_decoder<Arch>(code, address); });
  return text;
}

}  // namespace unspool::check
