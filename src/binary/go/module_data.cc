#include "binary/go/module_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "support/text.h"
#include "unwind/bytes/cursor.h"

namespace unspool::binary::go {
namespace {

constexpr uint64_t oldest_version = 18;
constexpr uint64_t newest_version = 26;
constexpr uint64_t largest_data = 256 << 20;

// Words of struct moduledata. Go 1.20 put two more before the last of these.
enum Field : uint8_t { header, names, lowest_pc = 20, highest_pc, text, function_data = 38, field_count = 41 };

std::string_view text_of(const Region& bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.size}; }

// The first of these sections that there is, or else the file's writable data.
std::vector<Region> data_of(const ElfImage& image, const SectionTable& sections,
                            std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const Region bytes = sections.find(name).bytes; !bytes.empty())
      return {bytes.from(bytes.address, largest_data)};
  }
  std::vector<Region> parts;
  uint64_t left = largest_data;
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    if (load.p_type != PT_LOAD || (load.p_flags & PF_W) == 0) continue;
    left -= parts.emplace_back(image.contents(load).from(load.p_vaddr, left)).size;
  }
  return parts;
}

// N of "go1.N", or 0. Before Go 1.18 the build information only points to the version.
uint64_t read_version(const ElfImage& image, const SectionTable& sections) {
  for (const Region& data : data_of(image, sections, {".go.buildinfo"})) {
    const size_t start = text_of(data).find("\xff Go buildinf:");
    if (start == std::string_view::npos) continue;
    Cursor cursor(data.from(data.address + start + 15));
    if ((cursor.u8() & 2) == 0) return oldest_version - 1;
    cursor.skip(16);
    const std::string_view version = text_of(cursor.take(cursor.uleb()));
    const size_t prefix = version.find("go1.");
    std::string_view number = prefix != std::string_view::npos ? version.substr(prefix + 4) : "";
    return take_number(number);
  }
  return 0;
}

// As they are once loaded at their link-time address. Some linkers leave a pointer's value only in its relocation.
std::vector<uint64_t> relocated_words(const ElfImage& image, const Region& data) {
  std::vector<uint64_t> words(data.size / sizeof(uint64_t));
  std::copy_n(data.data, words.size() * sizeof(uint64_t), reinterpret_cast<uint8_t*>(words.data()));
  uint64_t address = 0;
  uint64_t size = 0;
  if (!image.find_dynamic(DT_RELA, address) || !image.find_dynamic(DT_RELASZ, size)) return words;
  for (Cursor cursor(image.bytes_from(address).from(address, size)); cursor.remaining() >= sizeof(Elf64_Rela);) {
    const auto entry = cursor.read<Elf64_Rela>();
    const uint64_t index = (entry.r_offset - data.address) / sizeof(uint64_t);
    if (ELF64_R_SYM(entry.r_info) == 0 && index < words.size()) words[index] = entry.r_addend;
  }
  return words;
}

// It starts with pointers to the table's header and to the names, which follow that. A Go program that this one
// carries as data has no such pointers.
std::vector<uint64_t> find_fields(const ElfImage& image, const SectionTable& sections) {
  for (const Region& data : data_of(image, sections, {".go.module", ".noptrdata"})) {
    const std::vector<uint64_t> words = relocated_words(image, data.from((data.address + 7) / 8 * 8));
    for (size_t i = 0; i + field_count <= words.size(); ++i) {
      const std::span<const uint64_t> fields = std::span(words).subspan(i, field_count);
      const uint64_t header_size = fields[names] - fields[header];
      if (header_size >= 64 && header_size <= 256 && Pclntab::is_header(image.bytes_from(fields[header])))
        return {fields.begin(), fields.end()};
    }
  }
  return {};
}

}  // namespace

ModuleData read_module_data(const ElfImage& image, const SectionTable& sections) {
  if (sections.find(".go.buildinfo").bytes.empty() && !image.has_go_build_id()) return {};
  const uint64_t version = read_version(image, sections);
  const std::string known = fmt::format("unspool knows Go 1.{} to 1.{}", oldest_version, newest_version);
  const std::string found = version == 0               ? "its Go version is not stated"
                            : version < oldest_version ? "it is older"
                                                       : fmt::format("this is 1.{}", version);
  const bool is_known = version >= oldest_version && version <= newest_version;

  // The header's magic number vouches for the table's format. Only the version does for the rest of the fields.
  const std::vector<uint64_t> fields = find_fields(image, sections);
  std::optional<Pclntab> table;
  if (!fields.empty()) {
    const uint64_t trees = fields[function_data + (version >= 20 ? 2 : 0)];
    table =
        Pclntab::parse(image.bytes_from(fields[header]), fields[text], is_known ? image.bytes_from(trees) : Region());
  }
  if (table && table->start_of(0) == fields[lowest_pc] &&
      table->start_of(table->function_count()) == fields[highest_pc]) {
    if (is_known) return {table};
    return {table, fmt::format("Go's inlined calls are not read: {}, and {}", known, found)};
  }
  if (!is_known) return {.note = fmt::format("Go's function table is not read: {}, and {}", known, found)};
  return {.note = "Go's function table is not read: it is damaged or hidden, or the code is in several sections"};
}

}  // namespace unspool::binary::go
