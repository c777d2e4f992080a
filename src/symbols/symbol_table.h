#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "process/binary.h"

namespace unspool::symbols {

struct Symbol {
  uint64_t start = 0;
  uint64_t size = 0;  // 0 if it was not stated, as is common in assembly
  std::string_view name;
  bool is_local = false;
};

// The functions of .symtab and of the dynamic symbol table, which is found even without section headers. The names
// point into the binary.
class SymbolTable {
 public:
  explicit SymbolTable(process::Binary& binary);

  // The function at a link-time address. One that merely comes before it does not count. Of several names for one
  // function, this gives the one that a programmer would write.
  const Symbol* find(uint64_t address) const;

 private:
  void add(const Region& entries, const Region& strings);

  process::Binary& binary_;
  std::vector<Symbol> symbols_;  // by start
};

}  // namespace unspool::symbols
