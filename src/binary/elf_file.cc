#include "binary/elf_file.h"

#include <utility>

#include "binary/decompress.h"
#include "support/text.h"
#include "support/untrusted_path.h"
#include "unwind/bytes/cursor.h"
#include "unwind/elf/image.h"

namespace unspool::binary {
namespace {

std::string text_of(const Region& region) { return {region.data, region.data + region.size}; }
std::string hex_of(const Region& region) { return to_hex({region.data, region.size}); }

// DWARF 5's form. In the supplement itself the path is empty.
ElfFile::Link standard_supplement_link(const SectionTable& sections) {
  Cursor cursor(sections.find(".debug_sup").bytes);
  cursor.skip(3);  // the version, and which of the two files this is
  std::string path = text_of(cursor.zero_terminated());
  return {std::move(path), hex_of(cursor.take(cursor.uleb()))};
}

std::string build_id_in(const Region& file, const SectionTable& sections) {
  for (uint64_t i = 1; i < sections.size(); ++i) {
    const Section section = sections.at(i);
    if (section.header.sh_type != SHT_NOTE) continue;
    if (const Region id = find_build_id(section.bytes, section.header.sh_addralign); !id.empty()) return hex_of(id);
  }
  if (ElfImage image; sections.size() == 0 && ElfImage::from_file(file, image) == ElfError::none)
    return hex_of(image.build_id());
  const ElfFile::Link link = standard_supplement_link(sections);
  return link.path.empty() ? link.id : "";
}

}  // namespace

std::optional<ElfFile> ElfFile::of(std::shared_ptr<const FileBytes> bytes, std::string path) {
  Elf64_Ehdr header;
  if (!bytes || ElfImage::check_header(bytes->bytes(), header) != ElfError::none) return std::nullopt;
  const SectionTable sections(bytes->bytes());
  std::string build_id = build_id_in(bytes->bytes(), sections);
  return ElfFile{std::move(bytes), std::move(path), sections, std::move(build_id)};
}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  return of(FileBytes::load(open_untrusted_path(path)), path);
}

bool ElfFile::is_cut_short() const {
  const Region& file = bytes->bytes();
  Elf64_Ehdr header = {};
  file.read(0, header);
  return header.e_shoff != 0 &&
         (header.e_shoff > file.size || header.e_shnum * sizeof(Elf64_Shdr) > file.size - header.e_shoff);
}

Section ElfFile::debug_section(std::string_view name) const {
  const Section plain = sections.find(std::string(".debug_").append(name));
  return plain.bytes.empty() ? sections.find(std::string(".zdebug_").append(name)) : plain;
}

std::optional<ElfFile> ElfFile::mini_debug_info() const {
  std::optional<std::vector<uint8_t>> image = decompress_xz(sections.find(".gnu_debugdata").bytes);
  return image ? of(std::make_shared<FileBytes>(std::move(*image)), path) : std::nullopt;
}

ElfFile::Link ElfFile::debug_link() const {
  Cursor cursor(sections.find(".gnu_debuglink").bytes);
  const std::string name = text_of(cursor.zero_terminated());
  cursor.skip(3 - name.size() % 4);
  return {.path = std::string(base_name(name)), .checksum = cursor.u32()};
}

ElfFile::Link ElfFile::supplement_link() const {
  Cursor cursor(sections.find(".gnu_debugaltlink").bytes);
  if (cursor.at_end()) return standard_supplement_link(sections);
  std::string name = text_of(cursor.zero_terminated());
  return {std::move(name), hex_of(cursor.rest())};
}

}  // namespace unspool::binary
