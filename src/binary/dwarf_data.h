#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace unspool::binary {

// The sections of one file that lines and inlined calls need, decompressed once for all threads.
class DwarfData {
 public:
  // Throws Failure if one cannot be decompressed.
  explicit DwarfData(ElfFile file);

 private:
  friend class DwarfHandle;

  struct Part {
    Region bytes;
    std::vector<uint8_t> decompressed;
  };

  ElfFile file_;
  std::vector<Part> parts_;
};

// libdw's view of that data, for one thread. libdw keeps all that it has parsed until the handle goes.
class DwarfHandle {
 public:
  struct Units {
    std::string entries;
    std::string abbreviations;
  };

  // `supplement` may be null. `units` take the place of the data's own, and must outlast this. Throws Failure.
  DwarfHandle(const DwarfData& data, const DwarfData* supplement, const Units* units = nullptr);

  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<DwarfHandle> supplement_;
  std::string headers_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// Null if the entry has no such attribute of its own.
const char* text_of(Dwarf_Die& entry, unsigned attribute);

}  // namespace unspool::binary
