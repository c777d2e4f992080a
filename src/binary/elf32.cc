#include "binary/elf32.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "binary/elf_file.h"
#include "unwind/bytes/cursor.h"

namespace unspool::binary {
namespace {

constexpr uint64_t largest_file = 1 << 30;

template <class Entry>
std::vector<Entry> read_array(const Region& file, uint64_t offset, uint64_t size) {
  std::vector<Entry> entries;
  for (Cursor cursor(file.from(offset, size)); cursor.remaining() >= sizeof(Entry);)
    entries.push_back(cursor.read<Entry>());
  return entries;
}

// Returns their offset.
template <class Entry>
uint64_t append(std::vector<uint8_t>& bytes, std::span<const Entry> entries) {
  const uint64_t offset = bytes.size();
  const auto* first = reinterpret_cast<const uint8_t*>(entries.data());
  bytes.insert(bytes.end(), first, first + entries.size_bytes());
  return offset;
}

Elf64_Shdr widen_section(const Region& file, const Elf32_Shdr& narrow, std::vector<uint8_t>& bytes) {
  Elf64_Shdr wide = {narrow.sh_name, narrow.sh_type, narrow.sh_flags, narrow.sh_addr,      narrow.sh_offset,
                     narrow.sh_size, narrow.sh_link, narrow.sh_info,  narrow.sh_addralign, narrow.sh_entsize};
  const uint64_t end = bytes.size();
  if (end > 3 * file.size) return {};  // sections that overlap
  if (narrow.sh_type == SHT_SYMTAB || narrow.sh_type == SHT_DYNSYM) {
    std::vector<Elf64_Sym> symbols;
    for (const Elf32_Sym& one : read_array<Elf32_Sym>(file, narrow.sh_offset, narrow.sh_size))
      symbols.push_back({one.st_name, one.st_info, one.st_other, one.st_shndx, one.st_value, one.st_size});
    append<Elf64_Sym>(bytes, symbols);
  } else if ((narrow.sh_flags & SHF_COMPRESSED) != 0) {
    Cursor cursor(file.from(narrow.sh_offset, narrow.sh_size));
    const auto header = cursor.read<Elf32_Chdr>();
    const Elf64_Chdr widened = {header.ch_type, 0, header.ch_size, header.ch_addralign};
    append<Elf64_Chdr>(bytes, {&widened, 1});
    append<uint8_t>(bytes, {cursor.rest().data, cursor.remaining()});
  } else {
    return wide;
  }
  wide.sh_offset = end;
  wide.sh_size = bytes.size() - end;
  return wide;
}

}  // namespace

std::shared_ptr<const FileBytes> widen_x86_file(const Region& file) {
  Elf32_Ehdr header;
  if (!file.matches(0, ELFMAG "\1\1") || !file.read(0, header) || header.e_machine != EM_386 ||
      file.size > largest_file || file.size < sizeof(Elf64_Ehdr) || header.e_phnum > most_segments) {
    return nullptr;
  }
  std::vector<uint8_t> bytes(file.data, file.data + file.size);

  std::vector<Elf64_Phdr> segments;
  bool needs_libraries = false;
  bool has_loader = false;
  for (const Elf32_Phdr& one : read_array<Elf32_Phdr>(file, header.e_phoff, header.e_phnum * sizeof(Elf32_Phdr))) {
    has_loader |= one.p_type == PT_INTERP;
    if (one.p_type != PT_DYNAMIC) {
      segments.push_back(
          {one.p_type, one.p_flags, one.p_offset, one.p_vaddr, one.p_paddr, one.p_filesz, one.p_memsz, one.p_align});
      continue;
    }
    for (const Elf32_Dyn& entry : read_array<Elf32_Dyn>(file, one.p_offset, std::min<uint32_t>(one.p_filesz, 64 << 10)))
      needs_libraries |= entry.d_tag == DT_NEEDED;
  }
  std::vector<Elf64_Shdr> sections;
  for (const Elf32_Shdr& one : read_array<Elf32_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf32_Shdr)))
    sections.push_back(widen_section(file, one, bytes));

  Elf64_Ehdr wide = {.e_type = header.e_type,
                     .e_machine = header.e_machine,
                     .e_version = header.e_version,
                     .e_entry = needs_libraries && !has_loader ? 0 : header.e_entry,
                     .e_phoff = append<Elf64_Phdr>(bytes, segments),
                     .e_shoff = sections.empty() ? 0 : append<Elf64_Shdr>(bytes, sections),
                     .e_ehsize = sizeof wide,
                     .e_phentsize = sizeof(Elf64_Phdr),
                     .e_phnum = static_cast<uint16_t>(segments.size()),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = static_cast<uint16_t>(sections.size()),
                     .e_shstrndx = header.e_shstrndx};
  std::memcpy(wide.e_ident, header.e_ident, EI_NIDENT);
  wide.e_ident[EI_CLASS] = ELFCLASS64;
  std::memcpy(bytes.data(), &wide, sizeof wide);
  return std::make_shared<FileBytes>(std::move(bytes));
}

}  // namespace unspool::binary
