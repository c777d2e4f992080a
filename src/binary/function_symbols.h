#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/binary.h"

namespace unspool::binary {

struct FunctionSymbol {
  uint64_t start = 0;
  uint64_t size = 0;  // 0 if it was not stated, as is common in assembly
  std::string_view name;
  std::string_view file;  // of source, for a local one; it may be empty
  bool is_local = false;
  bool is_weak = false;
  bool is_indirect = false;  // an IFUNC: `start` is that of the code that chooses the function
  bool is_go = false;        // from Go's function table, so the name is the same in a stripped build
};

// A symbol's name, cut at 64 KB.
std::string_view symbol_name(const Region& strings, const Elf64_Sym& symbol);

// Those of .symtab, of the dynamic symbol table, which is found even without section headers, and of Go's function
// table. The names point into the file.
std::vector<FunctionSymbol> read_function_symbols(const Binary& binary);

// Appends those of a debug file, which has the headers of the code's sections without their bytes.
void add_debug_symbols(const SectionTable& sections, std::vector<FunctionSymbol>& symbols);

// The address of a function or a variable that it exports.
std::optional<uint64_t> find_export(const ElfImage& image, std::string_view name);

// 0 if it does not export that.
uint64_t size_of_export(const ElfImage& image, std::string_view name);

// Whether it leaves that symbol for another module to define.
bool imports(const ElfImage& image, std::string_view name);

}  // namespace unspool::binary
