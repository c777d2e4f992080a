#pragma once

// The code of stepped processes: where it is mapped, and what it is called.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "audit/verify/stepper.h"
#include "binary/symbol_table.h"
#include "target/address_space.h"
#include "target/module_store.h"

namespace unspool::verify {

using target::FileAddress;

// One process's executable mappings at one time.
struct CodeLayout {
  std::vector<target::MappingInfo> reported;
  target::AddressSpace space;
};

class CodeMap {
 public:
  explicit CodeMap(binary::FileFinder& finder) : finder_(finder) {}

  // Gives `last` back if nothing has changed since.
  std::shared_ptr<const CodeLayout> read_layout(Stepper& stepper, pid_t thread, std::shared_ptr<const CodeLayout> last);

  // Where the functions of that name start.
  std::vector<uint64_t> find_function(const CodeLayout& layout, const std::string& name);

  // Printable, such as "qsort (libc.so.6)". A nameless function goes by the start of its FDE.
  std::string function_name(const FileAddress& at);

 private:
  const binary::SymbolTable& symbols_of(const target::Module& module);

  binary::FileFinder& finder_;
  target::ModuleStore modules_;
  std::map<const target::Module*, binary::SymbolTable> symbols_;
  std::map<std::pair<const target::Module*, std::string>, std::vector<uint64_t>> found_functions_;
};

}  // namespace unspool::verify
