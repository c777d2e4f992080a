#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "elf/image.h"
#include "elf/sections.h"

namespace unspool::process {

struct FunctionSymbol {
  uint64_t start = 0;
  uint64_t size = 0;  // 0 if it was not stated, as is common in assembly
  std::string_view name;
  bool is_local = false;
};

// Those of .symtab and of the dynamic symbol table, which is found even without section headers. The names point into
// the file.
std::vector<FunctionSymbol> read_function_symbols(const ElfImage& image, const SectionTable& sections);

}  // namespace unspool::process
