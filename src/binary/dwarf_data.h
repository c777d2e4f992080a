#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>

#include "binary/elf_file.h"

namespace unspool::binary {

// The sections of one file that lines and inlined calls need, decompressed once for all threads.
class DwarfData {
 public:
  // The sections' names end in `suffix`. Throws Failure if one cannot be decompressed.
  explicit DwarfData(ElfFile file, std::string_view suffix = "");

  const ElfFile& file() const { return file_; }
  const Region& section(std::string_view name) const { return sections_.at(name).bytes; }  // as "info" for .debug_info

 private:
  ElfFile file_;
  std::map<std::string_view, SectionData> sections_;
};

// An ELF file for the same machine as `original`, with these sections alone, in this order from index 1.
using DebugSections = std::map<std::string_view, std::string>;
std::string make_elf_file(const ElfFile& original, const DebugSections& sections, std::string_view suffix = "");

// libdw's view of that data, for one thread. libdw keeps all that it has parsed until the handle goes.
class DwarfHandle {
 public:
  // `supplement` may be null. The `replacements` take the place of the data's own sections. Throws Failure.
  DwarfHandle(const DwarfData& data, const DwarfData* supplement, const DebugSections& replacements = {});

  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<DwarfHandle> supplement_;
  std::string image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// Null if the entry has no such attribute of its own.
const char* text_of(Dwarf_Die& entry, unsigned attribute);

}  // namespace unspool::binary
