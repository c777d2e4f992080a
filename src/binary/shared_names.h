#pragma once

// Naming a function that has several names, or whose name several functions have.

#include <span>
#include <string>
#include <unordered_map>

#include "binary/function_symbols.h"

namespace unspool::binary {

// Compilers and linkers fold functions that have the same code into one, and nothing then tells which was called. This
// gives "A or B" for those of `names` that seem to be such functions, as against aliases. Empty unless there are
// several.
std::string name_of_folded(std::span<const FunctionSymbol> names);

// Finds the functions of one binary that only share a name, such as static ones of two files.
class Namesakes {
 public:
  // suffix_of() knows them by their addresses.
  explicit Namesakes(std::span<const FunctionSymbol> symbols);

  // What to add to the name of a function, or of a clone or part of it: " (FILE)" or the compiler's suffix. Mostly
  // empty.
  std::string suffix_of(const FunctionSymbol& symbol) const;

 private:
  void add_group(std::string_view name, std::span<const FunctionSymbol* const> group);

  std::unordered_map<const FunctionSymbol*, std::string> suffixes_;
};

}  // namespace unspool::binary
