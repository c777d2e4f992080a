#pragma once

#include <elf.h>

#include <cstdint>
#include <string>

#include "unwind/bytes/region.h"

namespace unspool::binary {

struct Disassembly {
  std::string text;     // "(bad)" if the bytes are no instruction that we can show
  unsigned length = 1;  // of those, the least that an instruction can have
  uint64_t target = 0;  // of a direct jump or call
  bool is_system_call = false;
  bool is_indirect_call = false;
};

// Whether its instructions are shown in AT&T syntax. Any other is its word in hex, then what it does to the general
// registers, the stack and the flow of control.
inline bool has_mnemonics(uint16_t machine) { return machine == EM_X86_64 || machine == EM_386; }

Disassembly disassemble(uint16_t machine, const Region& code, uint64_t address);

std::string register_text(uint16_t machine, unsigned number);

}  // namespace unspool::binary
