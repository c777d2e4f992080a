#pragma once

#include <cstdint>

#include "binary/dwarf_data.h"
#include "support/file.h"

namespace unspool::binary {

// A .dwp file: the .dwo files of a program joined into one, with an index by unit id. It may be in DWARF 5's format, or
// in GNU's for DWARF 4.
class DwarfPackage {
 public:
  // Throws Failure if it is none, or cannot be decompressed.
  explicit DwarfPackage(const ElfFile& file);

  // A .dwo file in memory with that unit alone, since libdw reads packages only from version 0.191. No file if the
  // package lacks the unit. Throws Failure if it is damaged.
  Descriptor extract(uint64_t unit_id) const;

 private:
  DwarfData data_;
  SectionData index_;
};

}  // namespace unspool::binary
