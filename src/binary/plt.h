#pragma once

#include <vector>

#include "binary/binary.h"
#include "binary/symbol_table.h"

namespace unspool::binary {

// A binary's stubs for calls to other modules, by start. Each has the name of the function that it leads to.
std::vector<Symbol> find_plt_stubs(const Binary& binary, const SymbolTable& symbols);

}  // namespace unspool::binary
