#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "binary/symbol_table.h"
#include "profile/builder.h"

namespace unspool::symbols {

// Makes the functions of one module of a profile from its symbols.
class FunctionNames {
 public:
  // Either source may be missing: a null binary, or no debug file.
  FunctionNames(profile::ModuleId module, binary::Binary* binary, std::optional<binary::ElfFile> debug_file = {});

  // no_id if no symbol covers the link-time address.
  profile::FunctionId find(uint64_t address, profile::Builder& builder);

  // The symbol or PLT stub that covers it, or null.
  const binary::Symbol* symbol_at(uint64_t address);

 private:
  std::string name_of_planted_return(uint64_t address) const;
  const binary::Symbol* find_stub(uint64_t address);

  profile::ModuleId module_;
  binary::Binary* binary_;
  binary::SymbolTable table_;
  std::optional<std::vector<binary::Symbol>> stubs_;
  std::unordered_map<const binary::Symbol*, profile::FunctionId> functions_;  // so that each is demangled once
};

// "module+0xSTART", by the unwind table's entry, so that the samples of a nameless function stay together.
profile::FunctionId nameless_function(profile::ModuleId module, binary::Binary& binary, uint64_t address,
                                      profile::Builder& builder);

}  // namespace unspool::symbols
