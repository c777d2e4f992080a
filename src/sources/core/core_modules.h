#pragma once

#include <string>

#include "binary/file_finder.h"
#include "sources/core/core_memory.h"
#include "support/warning.h"
#include "target/address_space.h"

namespace unspool::sources::core {

struct FileSearch {
  binary::FileFinder& finder;
  std::string sysroot;  // the finder's
  Warn warn;            // hears of each binary that is missing, differs, or cannot be checked
};

// Finds the binaries that the process had mapped, and gives `memory` their contents. The module of one that is missing
// or of another build has no binary.
target::AddressSpace map_modules(const CoreBytes& bytes, const CoreFile& core, CoreMemory& memory,
                                 const FileSearch& search);

}  // namespace unspool::sources::core
