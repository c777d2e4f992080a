#include "check/disassembly.h"

#include <Zydis/Zydis.h>
#include <elf.h>

#include <array>

namespace unspool::check {

std::string disassemble(uint16_t machine, const Region& code, uint64_t address) {
  const Region bytes = code.from(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  if (machine != EM_X86_64 || bytes.empty()) return "(bad)";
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

}  // namespace unspool::check
