#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "binary/function_symbols.h"
#include "binary/shared_names.h"

namespace unspool::binary {

using Symbol = FunctionSymbol;

// A binary's functions by address.
class SymbolTable {
 public:
  explicit SymbolTable(Binary& binary) : SymbolTable(&binary, std::nullopt) {}

  // With those of its debug file. The binary is null if it is not at hand.
  SymbolTable(Binary* binary, std::optional<ElfFile> debug_file);

  // The function at a link-time address. One that merely comes before it does not count. Of several names for one
  // function, this gives the one that a programmer would write.
  const Symbol* find(uint64_t address) const;

  // The readable name of what find() has given. It names all the functions that were folded into one, and differs
  // from that of another function of the same name.
  std::string name_of(const Symbol& symbol) const;

  // That name if the function at this start was folded with others, and otherwise an empty one.
  std::string folded_name(uint64_t start) const;

  // The name by address. Empty if there is none.
  std::string name_at(uint64_t address) const;

  // The starts of the functions that have this WantedName among others.
  std::vector<uint64_t> starts_of(std::string_view name) const;

 private:
  struct Extent {
    uint64_t start;
    uint64_t reach;  // the highest end of this symbol and those before it
  };

  Binary* binary_;
  std::optional<ElfFile> debug_file_;
  SectionTable sections_;        // of the file with the fuller table
  std::vector<Symbol> symbols_;  // by start
  std::vector<Extent> extents_;  // of those, for a search that misses the cache less
  std::vector<Symbol> aliases_;  // their other names
  bool has_ada_ = false;
  mutable std::optional<Namesakes> namesakes_;
};

}  // namespace unspool::binary
