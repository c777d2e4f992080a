#include "binary/elf_file.h"

#include <filesystem>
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
  ElfImage image;
  if (ElfImage::from_file(file, image) == ElfError::none && image.segment_count() <= most_segments) {
    if (const Region id = image.build_id(); !id.empty()) return hex_of(id);
  }
  const ElfFile::Link link = standard_supplement_link(sections);
  return link.path.empty() ? link.id : "";
}

}  // namespace

Root open_root_of(pid_t pid) {
  Descriptor root = hold("/proc/" + std::to_string(pid) + "/root");
  return root ? std::make_shared<Descriptor>(std::move(root)) : nullptr;
}

Descriptor RootedPath::open() const { return root ? open_untrusted_path(*root, path) : open_untrusted_path(path); }

RootedPath RootedPath::without_links() const {
  const std::optional<Destination> destination = root ? find_destination(*root, path) : find_destination(path);
  return {root, destination ? destination->path : path};
}

RootedPath RootedPath::sibling(std::string_view name) const {
  return {root, std::filesystem::path(path).parent_path() / name};
}

ElfFile::ElfFile(std::shared_ptr<const FileBytes> file, RootedPath location)
    : file_(std::move(file)),
      location_(std::move(location)),
      sections_(file_->bytes()),
      build_id_(build_id_in(file_->bytes(), sections_)) {}

std::optional<ElfFile> ElfFile::of(std::shared_ptr<const FileBytes> file, RootedPath location) {
  Elf64_Ehdr header;
  if (!file || ElfImage::check_header(file->bytes(), header) != ElfError::none) return std::nullopt;
  return ElfFile(std::move(file), std::move(location));
}

std::optional<ElfFile> ElfFile::open(const RootedPath& location) {
  return of(FileBytes::load(location.open()), location);
}

bool ElfFile::is_cut_short() const {
  const Region& file = file_->bytes();
  Elf64_Ehdr header = {};
  file.read(0, header);
  return header.e_shoff != 0 &&
         (header.e_shoff > file.size || header.e_shnum * sizeof(Elf64_Shdr) > file.size - header.e_shoff);
}

Section ElfFile::debug_section(std::string_view name) const {
  const Section plain = sections_.find(std::string(".debug_").append(name));
  return plain.bytes.empty() ? sections_.find(std::string(".zdebug_").append(name)) : plain;
}

std::optional<SectionData> ElfFile::read_debug_section(std::string_view name) const {
  const Section section = debug_section(name);
  if (!is_compressed(section)) return SectionData{section.bytes.moved_to(0)};
  std::optional<std::vector<uint8_t>> bytes = decompress(section);
  if (!bytes) return std::nullopt;
  return SectionData{{bytes->data(), bytes->size()}, std::move(*bytes)};
}

std::optional<ElfFile> ElfFile::mini_debug_info() const {
  std::optional<std::vector<uint8_t>> image = decompress_xz(sections_.find(".gnu_debugdata").bytes);
  return image ? of(std::make_shared<FileBytes>(std::move(*image)), location_) : std::nullopt;
}

ElfFile::Link ElfFile::debug_link() const {
  Cursor cursor(sections_.find(".gnu_debuglink").bytes);
  const std::string name = text_of(cursor.zero_terminated());
  cursor.skip(3 - name.size() % 4);
  return {.path = std::string(base_name(name)), .checksum = cursor.u32()};
}

ElfFile::Link ElfFile::supplement_link() const {
  Cursor cursor(sections_.find(".gnu_debugaltlink").bytes);
  if (cursor.at_end()) return standard_supplement_link(sections_);
  std::string name = text_of(cursor.zero_terminated());
  return {std::move(name), hex_of(cursor.rest())};
}

}  // namespace unspool::binary
