#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

#include "unwind/bytes/region.h"

namespace unspool {

struct Section {
  Elf64_Shdr header = {};
  std::string_view name;
  Region bytes;  // as stored, so perhaps compressed; at the section's address
};

// The section headers of an ELF file. A file without them, or with damaged ones, has no sections.
class SectionTable {
 public:
  SectionTable() = default;
  explicit SectionTable(const Region& file);

  uint64_t size() const { return headers_.size / sizeof(Elf64_Shdr); }

  // An index out of range, or a name or type that no section has, gives an empty section.
  Section at(uint64_t index) const;
  Section find(std::string_view name) const;
  Section find(uint32_t type) const;

 private:
  Region file_;
  Region headers_;
  Region names_;
};

// The string at `offset` in a string table; empty if it is not inside. Many entries may share one, so it is cut at
// `longest`.
std::string_view string_at(const Region& strings, uint64_t offset, uint64_t longest);

}  // namespace unspool
