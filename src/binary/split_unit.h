#pragma once

#include <optional>
#include <string>

#include "binary/dwarf_data.h"

namespace unspool::binary {

// The part of a compilation unit that the compiler has left in a .dwo file.
class SplitUnit {
 public:
  // The path of that file, if the unit is only a skeleton.
  static std::optional<std::string> path_of(Dwarf_Die& unit);

  // Throws Failure if the file cannot be read, or is not this skeleton's.
  SplitUnit(const DwarfData& data, Dwarf_Die& skeleton, const std::string& path);

  Dwarf_Die root() const { return root_; }

 private:
  DwarfHandle::Units stand_in_;
  std::optional<DwarfHandle> handle_;
  Dwarf_Die root_ = {};
};

}  // namespace unspool::binary
