#pragma once

// The code of stepped processes: where it is mapped, and what it is called.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "process/address_space.h"
#include "symbols/symbol_table.h"
#include "verify/stepper.h"

namespace unspool::verify {

// An address in a file's code, at link time.
struct FilePlace {
  const process::Module* module = nullptr;  // null if the address is in no file that we have
  uint64_t address = 0;

  static FilePlace of(const process::AddressSpace& space, uint64_t address);
  process::Binary& binary() const { return *module->binary; }
  Region code() const { return binary().image().code_at(address); }
};

// One process's executable mappings at one time.
struct CodeLayout {
  std::vector<process::MappingInfo> reported;
  process::AddressSpace space;
};

class CodeMap {
 public:
  // Gives `last` back if nothing has changed since.
  std::shared_ptr<const CodeLayout> read_layout(Stepper& stepper, pid_t thread, std::shared_ptr<const CodeLayout> last);

  // Where the functions of that name start.
  std::vector<uint64_t> find_function(const CodeLayout& layout, const std::string& name);

  // Printable, such as "qsort (libc.so.6)". A nameless function goes by the start of its FDE.
  std::string function_name(const FilePlace& place);

 private:
  const symbols::SymbolTable& symbols_of(const process::Module& module);

  process::ModuleStore modules_;
  std::map<const process::Module*, symbols::SymbolTable> symbols_;
  std::map<std::pair<const process::Module*, std::string>, std::vector<uint64_t>> found_functions_;
};

}  // namespace unspool::verify
