#include "unwind/elf/sections.h"

#include <algorithm>
#include <cstring>

#include "unwind/bytes/cursor.h"

namespace unspool {

SectionTable::SectionTable(const Region& file) : file_(file) {
  Elf64_Ehdr header;
  Elf64_Shdr first;
  if (!file.read(0, header) || header.e_shoff == 0 || header.e_shentsize != sizeof first) return;
  if (!file.read(header.e_shoff, first)) return;
  // Numbers too large for the file header are kept in the first section header.
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  headers_ = file.from(header.e_shoff, count * sizeof first).moved_to(0);
  names_ = at(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link).bytes;
  // Sections do not overlap. A few damaged sizes do no harm, but with many, to read each section would be to read the
  // file again and again.
  constexpr uint64_t max_overlap = 8;
  uint64_t stored = 0;
  for (Cursor cursor(headers_); cursor.remaining() >= sizeof first;) {
    const auto section = cursor.read<Elf64_Shdr>();
    if (section.sh_type != SHT_NOBITS) stored += file.from(section.sh_offset, section.sh_size).size;
  }
  if (stored / max_overlap > file.size) headers_ = {};
}

Section SectionTable::at(uint64_t index) const {
  Section section;
  if (index >= size()) return section;
  headers_.read(index * sizeof section.header, section.header);
  constexpr uint64_t longest_name = 256;  // we look for none so long
  section.name = string_at(names_, section.header.sh_name, longest_name);
  if (section.header.sh_type != SHT_NOBITS) {
    section.bytes = file_.from(section.header.sh_offset, section.header.sh_size).moved_to(section.header.sh_addr);
  }
  return section;
}

Section SectionTable::find(std::string_view name) const {
  for (uint64_t i = 1; i < size(); ++i) {
    if (const Section section = at(i); section.name == name) return section;
  }
  return {};
}

Section SectionTable::find(uint32_t type) const {
  for (uint64_t i = 1; i < size(); ++i) {
    if (const Section section = at(i); section.header.sh_type == type) return section;
  }
  return {};
}

std::string_view string_at(const Region& strings, uint64_t offset, uint64_t longest) {
  if (offset >= strings.size) return {};
  const char* text = reinterpret_cast<const char*>(strings.data + offset);
  return {text, strnlen(text, std::min(strings.size - offset, longest))};
}

}  // namespace unspool
