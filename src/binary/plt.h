#pragma once

#include <vector>

#include "binary/binary.h"
#include "binary/symbol_table.h"

namespace unspool::binary {

// A binary's stubs for calls to other modules, by start. Each has the name of the function that it leads to.
std::vector<Symbol> find_plt_stubs(const Binary& binary, const SymbolTable& symbols);

// The name of the function that the loader puts in a slot of the GOT. Empty for any other address.
std::string_view import_in_slot(const Binary& binary, uint64_t slot);

}  // namespace unspool::binary
