#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <vector>

#include "symbols/elf_file.h"

namespace unspool::symbols {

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
  // `supplement` may be null. Throws Failure.
  DwarfHandle(const DwarfData& data, const DwarfData* supplement);

  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<DwarfHandle> supplement_;
  std::string headers_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace unspool::symbols
