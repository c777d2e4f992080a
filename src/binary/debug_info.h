#pragma once

#include <list>
#include <optional>
#include <string>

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

  std::string add_package(const FoundFile& found);

  const FileFinder& finder_;
  RootedPath location_;  // of the binary, or else of the debug file
  std::optional<DwarfData> supplement_;
  DwarfData data_;
  std::list<DwarfPackage> packages_;  // all that were found, since only a unit's id tells which is of this build
  std::string package_fault_;         // of the first
};

// The part of a compilation unit that the compiler has left in a .dwo file, or that has since been packed into a .dwp
// file.
class SplitUnit {
 public:
  // The path of the .dwo file, if the unit is only a skeleton.
  static std::optional<std::string> path_of(Dwarf_Die& unit);

  // Throws Failure if no file can be read that has this skeleton's unit.
  SplitUnit(const DebugInfo& info, Dwarf_Die& skeleton, const std::string& path);

  Dwarf_Die root() const { return root_; }

 private:
  bool load(const DwarfData& data, Dwarf_Die& skeleton, const Descriptor& file);

  std::optional<DwarfHandle> handle_;
  Dwarf_Die root_ = {};
};

}  // namespace unspool::binary
