#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "profile/builder.h"
#include "symbols/symbol_table.h"

namespace unspool::symbols {

// Makes the functions of one module of a profile from its symbols.
class FunctionNames {
 public:
  // Either source may be missing: a null binary, or no sections.
  FunctionNames(profile::ModuleId module, process::Binary* binary, const SectionTable& debug_sections = {});

  // no_id if no symbol covers the link-time address.
  profile::FunctionId find(uint64_t address, profile::Builder& builder);

 private:
  const Symbol* find_stub(uint64_t address);

  profile::ModuleId module_;
  process::Binary* binary_;
  SymbolTable table_;
  std::optional<std::vector<Symbol>> stubs_;
  std::unordered_map<const Symbol*, profile::FunctionId> functions_;  // so that each is demangled once
};

// "module+0xSTART", by the unwind table's entry, so that the samples of a nameless function stay together.
profile::FunctionId nameless_function(profile::ModuleId module, process::Binary& binary, uint64_t address,
                                      profile::Builder& builder);

}  // namespace unspool::symbols
