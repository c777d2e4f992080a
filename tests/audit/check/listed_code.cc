#include "audit/check/listed_code.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <sstream>

#include "harness/process.h"
#include "unwind/arch/architectures.h"

namespace unspool::test {
namespace {

uint32_t callee_saved_bit(ZydisRegister reg) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
  if (whole == ZYDIS_REGISTER_RBX) return 1U << X86_64::rbx;
  if (whole == ZYDIS_REGISTER_RBP) return 1U << X86_64::rbp;
  return whole >= ZYDIS_REGISTER_R12 && whole <= ZYDIS_REGISTER_R15 ? 1U << (whole - ZYDIS_REGISTER_RAX) : 0;
}

std::vector<ListedInstruction> list_by_zydis(const ElfImage& image, const flow::AddressRange& range) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  std::vector<ListedInstruction> code;
  for (uint64_t address = range.start; address < range.end; address += decoded.length) {
    const Region bytes = image.bytes_from(address);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands))) break;
    const bool overwrites = decoded.operand_count_visible > 0 && decoded.mnemonic != ZYDIS_MNEMONIC_POP &&
                            operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            (operands[0].actions & ZYDIS_OPERAND_ACTION_WRITE) != 0;
    code.push_back(
        {address, overwrites ? callee_saved_bit(operands[0].reg.value) : 0, decoded.mnemonic == ZYDIS_MNEMONIC_NOP});
  }
  return code;
}

bool is_any_of(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::find(words, word) != words.end();
}

// Only the commonest instructions are known to overwrite their first operand. The rest claim nothing.
template <class Arch>
uint32_t overwritten_by(const std::string& mnemonic, const std::string& operands) {
  const std::string first = operands.substr(0, operands.find(','));
  if (is_any_of(mnemonic, {"bl", "blr", "jal", "jalr"})) return 1U << Arch::return_column;
  if (!is_any_of(mnemonic, {"mov", "mv", "li", "add", "addi", "sub", "adrp", "auipc", "lui"})) return 0;
  for (unsigned reg = 0; reg < 32; ++reg) {
    if (first == Arch::register_name(reg)) return 1U << reg & Arch::callee_saved;
  }
  return 0;
}

template <class Arch>
std::vector<ListedInstruction> list_by_objdump(const std::string& path) {
  std::vector<ListedInstruction> code;
  std::istringstream lines(output_of({"llvm-objdump-19", "-d", "--no-show-raw-insn", path}));
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find('\t');
    if (start == std::string::npos || line[0] != ' ') continue;
    const size_t tab = std::min(line.find('\t', start + 1), line.size());
    const std::string mnemonic = line.substr(start + 1, tab - start - 1);
    code.push_back({std::stoull(line, nullptr, 16),
                    overwritten_by<Arch>(mnemonic, line.substr(std::min(tab + 1, line.size()))), mnemonic == "nop"});
  }
  return code;
}

}  // namespace

ListedCode::ListedCode(const binary::Binary& binary, const std::string& path) : binary_(binary) {
  if (binary.machine() == EM_AARCH64) by_objdump_ = list_by_objdump<AArch64>(path);
  if (binary.machine() == EM_RISCV) by_objdump_ = list_by_objdump<RiscV64>(path);
}

std::vector<ListedInstruction> ListedCode::within(const flow::AddressRange& range) const {
  if (binary_.machine() == EM_X86_64) return list_by_zydis(binary_.image(), range);
  return {std::ranges::lower_bound(by_objdump_, range.start, {}, &ListedInstruction::address),
          std::ranges::lower_bound(by_objdump_, range.end, {}, &ListedInstruction::address)};
}

}  // namespace unspool::test
