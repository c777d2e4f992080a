#include "binary/dwarf_package.h"

#include <sys/mman.h>

#include "support/failure.h"
#include "unwind/bytes/cursor.h"

namespace unspool::binary {
namespace {

// .debug_cu_index: a hash table from unit ids to rows, and for each row the unit's part of each section.
struct Index {
  explicit Index(const Region& section) {
    Cursor cursor(section);
    version = cursor.u32();
    column_count = cursor.u32();
    const uint64_t row_count = cursor.u32();
    const uint64_t slot_count = cursor.u32();
    ids = cursor.take(slot_count * sizeof(uint64_t));
    rows = cursor.take(slot_count * sizeof(uint32_t));
    columns = cursor.take(column_count * sizeof(uint32_t));
    offsets = cursor.take(row_count * columns.size);
    sizes = cursor.take(row_count * columns.size);
    constexpr uint64_t most_columns = 8;
    is_valid = cursor.ok() && (version == 2 || version == 5) && column_count <= most_columns;
  }

  template <class Value = uint32_t>
  static Value at(const Region& table, uint64_t index) {
    Value value = 0;
    table.read(table.address + index * sizeof value, value);
    return value;
  }

  // Rows count from 1, so 0 means none.
  uint32_t find_row(uint64_t id) const {
    const uint64_t slot_count = ids.size / sizeof id;
    const uint64_t step = id >> 32 | 1;
    for (uint64_t probe = 0; probe < slot_count; ++probe) {
      const uint64_t slot = (id + probe * step) & (slot_count - 1);
      if (at(rows, slot) == 0 || at<uint64_t>(ids, slot) == id) return at(rows, slot);
    }
    return 0;
  }

  // By its DW_SECT number. Empty for a section that lines and inlined calls do not need.
  std::string_view section_of(uint64_t column) const {
    switch (at(columns, column)) {
      case 1: return "info";
      case 3: return "abbrev";
      case 4: return "line";
      case 6: return "str_offsets";
      case 8: return version == 5 ? "rnglists" : "";
      default: return "";
    }
  }

  uint32_t version;
  uint64_t column_count;
  Region ids, rows, columns, offsets, sizes;
  bool is_valid;
};

// All units share the strings, which may be most of the package. This copies those of one unit, and changes its offsets
// to match. Nothing if they are larger than any real unit's.
std::optional<std::string> copy_strings(const Region& all, std::string& offsets, bool has_header, bool is_64_bit) {
  const size_t width = is_64_bit ? 8 : 4;
  std::string strings(1, '\0');
  for (size_t at = has_header ? 2 * width : 0; at + width <= offsets.size(); at += width) {
    uint64_t offset = 0;
    std::memcpy(&offset, &offsets[at], width);
    const uint64_t new_offset = strings.size();
    std::memcpy(&offsets[at], &new_offset, width);
    strings.append(string_at(all, offset, all.size)) += '\0';
    if (strings.size() > 2 * all.size + offsets.size()) return std::nullopt;
  }
  return strings;
}

}  // namespace

DwarfPackage::DwarfPackage(const ElfFile& file)
    : data_(file, ".dwo"), index_(file.read_debug_section("cu_index").value_or(SectionData())) {
  if (!Index(index_.bytes).is_valid) throw Failure("{} has no readable index of units", file.location().path);
}

Descriptor DwarfPackage::extract(uint64_t unit_id) const {
  const Index index(index_.bytes);
  const uint64_t row = index.find_row(unit_id);
  if (row == 0) return {};
  const std::string& path = data_.file().location().path;
  DebugSections sections;
  for (uint64_t column = 0; column < index.column_count; ++column) {
    const std::string_view name = index.section_of(column);
    const uint64_t cell = (row - 1) * index.column_count + column;
    const uint32_t size = Index::at(index.sizes, cell);
    if (name.empty() || size == 0) continue;
    const Region part = data_.section(name).from(Index::at(index.offsets, cell), size);
    if (part.size != size) throw Failure("the index of {} is damaged", path);
    sections[name].assign(part.data, part.data + part.size);
  }
  const bool is_64_bit = sections["info"].starts_with("\xff\xff\xff\xff");
  std::optional<std::string> strings =
      copy_strings(data_.section("str"), sections["str_offsets"], index.version == 5, is_64_bit);
  if (!strings) throw Failure("the strings of {} are damaged", path);
  sections["str"] = std::move(*strings);

  Descriptor file(memfd_create("dwo", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), make_elf_file(data_.file(), sections, ".dwo")))
    throw Failure("cannot unpack {}: {}", path, error_text());
  return file;
}

}  // namespace unspool::binary
