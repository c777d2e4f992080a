#pragma once

// LLVM drops a local function's unused or constant parameters and its unused result, and passes values in place of
// pointers to them, without renaming it. Only debug data can tell.

#include <cstdint>
#include <optional>

#include "binary/debug_info.h"
#include "target/module_store.h"

namespace unspool::sources::probes {

enum class Passing : uint8_t { as_declared, changed, unknown };

// For the local functions of one module.
class PassingReader {
 public:
  PassingReader(const target::Module& module, binary::FileFinder& finder);

  Passing passing_at(uint64_t entry) const;

 private:
  bool may_be_llvms_ = true;
  std::optional<binary::DebugInfo> info_;
  std::optional<binary::DwarfHandle> dwarf_;
};

}  // namespace unspool::sources::probes
