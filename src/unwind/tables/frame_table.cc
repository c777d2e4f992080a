#include "unwind/tables/frame_table.h"

#include <algorithm>
#include <cstring>

#include "unwind/bytes/cursor.h"
#include "unwind/bytes/select.h"
#include "unwind/tables/pointer_encoding.h"

namespace unspool {
namespace {

namespace pe = pointer_encoding;

IndexEntry entry_at(const FrameIndex& index, uint64_t position) {
  IndexEntry entry;
  std::memcpy(&entry, index.entries + position * sizeof entry, sizeof entry);
  return entry;
}

TableError parse_indexed(const FrameTable& table, uint64_t position, Fde& fde) {
  const IndexEntry entry = entry_at(table.index, position);
  const uint64_t offset = table.index.fde_base + entry.fde - table.section.bytes.address;
  if (offset >= table.section.bytes.size) return TableError::bad_index;
  const TableError error = table.section.parse_fde(offset, fde);
  return error == TableError::none && fde.start != table.index.start_base + entry.start ? TableError::bad_index : error;
}

// A search that finds nothing may have been misled. It was not if the entries around its end are in order, and
// the one after it is true.
[[gnu::noinline]] TableError explain_miss(const FrameTable& table, uint64_t next, Fde& fde) {
  for (uint64_t i = next > 1 ? next - 1 : 1; i <= next + 1 && i < table.index.count; ++i) {
    if (entry_at(table.index, i - 1).start > entry_at(table.index, i).start) return TableError::bad_index;
  }
  const bool misled = next < table.index.count && parse_indexed(table, next, fde) == TableError::bad_index;
  return misled ? TableError::bad_index : TableError::not_covered;
}

// The last entry that starts at or before `wanted`, or else the first.
[[gnu::always_inline]] inline uint64_t position_of(const FrameIndex& index, int64_t wanted) {
  uint64_t position = 0;
  // Four ways at a time: the loads of one round do not wait for each other, which matters when the table is cold.
  uint64_t span = index.count;
  for (; span >= 4; span -= span / 4 * 3) {
    const uint64_t first = position;
#pragma GCC unroll 3
    for (uint64_t i = 1; i < 4; ++i) {
      const uint64_t probe = first + i * (span / 4);
      position = select(entry_at(index, probe).start <= wanted, probe, position);
    }
  }
  for (; span > 1; span -= span / 2) position += entry_at(index, position + span / 2).start <= wanted ? span / 2 : 0;
  return position;
}

TableError search_index(const FrameTable& table, uint64_t pc, Fde& fde) {
  if (table.index.count == 0) return TableError::not_covered;
  const auto wanted = static_cast<int64_t>(pc - table.index.start_base);
  uint64_t position = position_of(table.index, wanted);
  // An empty FDE may share its address with the one that is wanted, and sort after it.
  for (;; --position) {
    if (entry_at(table.index, position).start > wanted) return explain_miss(table, position, fde);
    if (const TableError error = parse_indexed(table, position, fde); error != TableError::none) return error;
    if (fde.covers(pc)) return TableError::none;
    if (fde.start != fde.end || position == 0) return explain_miss(table, position + 1, fde);
  }
}

// A few probes cannot prove an index right, but they do tell one that was zeroed, left unsorted or not relocated.
[[gnu::noinline]] bool looks_sound(const FrameTable& table) {
  constexpr uint64_t probes = 4;
  unsigned mismatches = 0;
  int32_t previous_start = INT32_MIN;
  for (uint64_t i = 0; i < probes; ++i) {
    const uint64_t position = (table.index.count - 1) * i / (probes - 1);
    const int32_t start = entry_at(table.index, position).start;
    if (start < previous_start) return false;
    previous_start = start;
    Fde fde;
    if (parse_indexed(table, position, fde) != TableError::none) ++mismatches;
  }
  return mismatches <= 1;  // one bad FDE is no fault of the index
}

bool starts_with_cie(const Region& bytes, uint64_t at) {
  return bytes.matches(at + 4, "\0\0\0\0\1z") || bytes.matches(at + 4, "\0\0\0\0\3z") ||
         bytes.matches(at + 4, "\0\0\0\0\1\0\1\x78");
}

// What .eh_frame_hdr says: the index, and the section unless that is known.
[[gnu::noinline]] void read_header(FrameTable& table) {
  const ElfImage& image = *table.section.image;
  const Region header = image.find_segment(PT_GNU_EH_FRAME);
  Cursor cursor(header);
  const uint8_t version = cursor.u8();
  const uint8_t section_encoding = cursor.u8();
  const uint8_t count_encoding = cursor.u8();
  const uint8_t entry_encoding = cursor.u8();
  const uint64_t section_address = pe::read_pointer(cursor, section_encoding, {&image, header.address});
  if (version != 1 || !cursor.ok()) return;
  if (table.section.bytes.empty()) {
    const Region bytes = image.bytes_from(section_address);
    if (starts_with_cie(bytes, section_address)) table.section.bytes = bytes;
  }
  const uint64_t count = pe::read_number(cursor, count_encoding);
  const bool has_index = cursor.ok() && entry_encoding == (pe::data_relative | pe::sdata4);
  if (!has_index || count == 0 || count > cursor.remaining() / sizeof(IndexEntry)) return;
  table.index = {cursor.rest().data, count, header.address, header.address};
}

// How far from its start the section describes its image's code.
[[gnu::always_inline]] inline uint64_t described_size(const FrameSection& section) {
  uint64_t size = 0;
  FdeReader reader(section);
  for (Fde fde; reader.next(fde);) {
    if (section.covers_code(fde)) size = fde.program.end() - section.bytes.address;
  }
  return size;
}

// Moves the start of `bytes` to the next thing that looks like a CIE, from `skipped` bytes on.
[[gnu::noinline]] bool move_to_cie(Region& bytes, uint64_t skipped) {
  uint64_t at = (bytes.address + skipped + 3) & ~uint64_t{3};
  while (bytes.contains(at) && !starts_with_cie(bytes, at)) at += 4;
  bytes = bytes.from(at);
  return !bytes.empty();
}

[[gnu::noinline]] void set_to_segment(FrameSection& section, unsigned index) {
  const Elf64_Phdr load = section.image->segment(index);
  section.bytes = load.p_type == PT_LOAD ? section.image->contents(load) : Region{};
}

// The longest run of entries that describe this image's code. Data can hold other such runs: embedded ELF files.
[[gnu::noinline]] void search_for_eh_frame(FrameSection& section) {
  // A run ends after a search of twice this length, so starting again sooner would find nothing new.
  constexpr uint64_t stride = 1 << 19;
  Region best;
  for (unsigned i = 0; i < section.image->segment_count(); ++i) {
    set_to_segment(section, i);
    for (uint64_t size = 0; move_to_cie(section.bytes, size); size += stride) {
      size = described_size(section);
      if (size > best.size) best = {section.bytes.data, size, section.bytes.address};
    }
  }
  section.bytes = best;
}

}  // namespace

[[gnu::flatten]] TableError FrameTable::find_fde(uint64_t pc, Fde& fde) const {
  const TableError error = search_index(*this, pc, fde);
  return error != TableError::not_covered || is_indexed() ? error : find_fde_by_pass(pc, index.unindexed, fde);
}

void FrameTable::prefetch_fde(uint64_t pc) const {
  if (index.count == 0) return;
  const IndexEntry entry = entry_at(index, position_of(index, static_cast<int64_t>(pc - index.start_base)));
  const Region fde = section.bytes.from(index.fde_base + entry.fde, 128);
  for (uint64_t offset = 0; offset < fde.size; offset += 64) __builtin_prefetch(fde.data + offset);
}

[[gnu::noinline]] TableError FrameTable::find_fde_by_pass(uint64_t pc, uint64_t from_offset, Fde& fde) const {
  for (FdeReader reader(section, from_offset); reader.next(fde);) {
    if (fde.covers(pc) && section.covers_code(fde)) return TableError::none;
  }
  return TableError::not_covered;
}

uint64_t FrameTable::build_index(std::span<IndexEntry> storage) {
  index = {reinterpret_cast<const uint8_t*>(storage.data()), 0, 0, section.bytes.address, section.bytes.size};
  FdeReader reader(section);
  for (Fde fde; reader.next(fde);) {
    if (!section.covers_code(fde)) continue;
    if (index.count == 0) index.start_base = fde.start;
    const auto start = static_cast<int64_t>(fde.start - index.start_base);
    if (index.count == storage.size() || start != static_cast<int32_t>(start) || fde.offset > INT32_MAX) {
      index.unindexed = fde.offset;
      break;
    }
    storage[index.count++] = {static_cast<int32_t>(start), static_cast<int32_t>(fde.offset)};
  }
  // Heapsort takes no memory and does not recurse.
  const auto by_start = [](IndexEntry left, IndexEntry right) { return left.start < right.start; };
  const std::span<IndexEntry> used = storage.first(index.count);
  std::make_heap(used.begin(), used.end(), by_start);
  std::sort_heap(used.begin(), used.end(), by_start);
  return index.count;
}

// In steps that do not hold each other's stack, for the sake of signal handlers.
FrameTable find_eh_frame(const ElfImage& image, const Region& section) {
  FrameTable table = {{section, FrameSection::Format::eh_frame, &image}, {}};
  read_header(table);
  if (table.section.bytes.empty()) search_for_eh_frame(table.section);
  if (table.index.count == 0) return table;
  table.index.unindexed = table.section.bytes.size;
  if (!looks_sound(table)) table.index = {};
  return table;
}

}  // namespace unspool
