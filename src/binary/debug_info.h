#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/dwarf_data.h"
#include "binary/dwarf_package.h"
#include "binary/file_finder.h"

namespace unspool::binary {

// The DWARF of one binary, in all the files that hold a part of it. Threads may share it.
class DebugInfo {
 public:
  // `file` has the DWARF of the binary that was at `path`. `binary` is null if that is not at hand. Throws Failure.
  DebugInfo(const ElfFile& file, const std::string& path, const ElfFile* binary, FileFinder& finder);

  const DwarfData& data() const { return data_; }
  const DwarfData* supplement() const { return supplement_ ? &*supplement_ : nullptr; }

 private:
  friend class SplitUnit;

  const FileFinder& finder_;
  RootedPath home_;  // of the binary, or else of the debug file
  std::optional<DwarfData> supplement_;
  DwarfData data_;
  std::optional<DwarfPackage> package_;
  std::string package_fault_;  // what to say of a .dwp file that was found, if it does not serve
};

}  // namespace unspool::binary
