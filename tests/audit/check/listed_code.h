#pragma once

// A file's instructions as a disassembler that is not ours finds them: Zydis for x86-64, and LLVM for the others.

#include <cstdint>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "binary/flow/function_table.h"

namespace unspool::test {

struct ListedInstruction {
  uint64_t address = 0;
  uint32_t overwrites = 0;  // callee-saved registers and the link register, other than by restoring them
  bool is_padding = false;
};

class ListedCode {
 public:
  ListedCode(const binary::Binary& binary, const std::string& path);

  std::vector<ListedInstruction> within(const flow::AddressRange& range) const;

 private:
  const binary::Binary& binary_;
  std::vector<ListedInstruction> by_objdump_;
};

}  // namespace unspool::test
