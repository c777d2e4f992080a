#pragma once

#include <optional>
#include <string>

#include "binary/debug_info.h"

namespace unspool::binary {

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
