#pragma once

#include <vector>

#include "process/binary.h"
#include "symbols/symbol_table.h"

namespace unspool::symbols {

// A binary's stubs for calls to other modules, by start. Each has the name of the function that it leads to.
std::vector<Symbol> find_plt_stubs(const process::Binary& binary, const SymbolTable& symbols);

}  // namespace unspool::symbols
