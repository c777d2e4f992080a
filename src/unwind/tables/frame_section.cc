#include "unwind/tables/frame_section.h"

#include "unwind/bytes/cursor.h"
#include "unwind/tables/pointer_encoding.h"

namespace unspool {
namespace {

namespace pe = pointer_encoding;

constexpr uint64_t entry_alignment = 4;
constexpr uint64_t longest_search = 1 << 20;

// A CIE is read again for each of its FDEs.
constexpr uint64_t max_letters = 32;  // of an augmentation
constexpr uint64_t longest_cie_program = 1024;

struct Entry {
  enum class Kind : uint8_t { cie, fde, terminator, bad_length };

  Kind kind = Kind::bad_length;
  uint64_t cie_offset = 0;
  Region body;  // after the CIE id or pointer
};

[[gnu::always_inline]] inline Entry read_entry(const FrameSection& section, uint64_t offset) {
  Cursor cursor(section.bytes.from(section.bytes.address + offset));
  uint64_t length = cursor.u32();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = cursor.u64();
  if (length == 0) return {Entry::Kind::terminator};
  Cursor body(cursor.take(length));
  const uint64_t id_offset = body.address() - section.bytes.address;
  const uint64_t id = is_64_bit ? body.u64() : body.u32();
  if (!body.ok()) return {};
  if (section.format == FrameSection::Format::eh_frame) {
    return {id == 0 ? Entry::Kind::cie : Entry::Kind::fde, id_offset - id, body.rest()};
  }
  return {id == (is_64_bit ? UINT64_MAX : UINT32_MAX) ? Entry::Kind::cie : Entry::Kind::fde, id, body.rest()};
}

uint8_t with_size(const FrameSection& section, uint8_t encoding) {
  return section.is_32_bit && (encoding & 0x0f) == pe::absolute ? encoding | pe::udata4 : encoding;
}

// Reads the data that the letters after 'z' announce. An unknown letter ends that; the stated length skips the rest.
bool parse_augmentation(const FrameSection& section, const Region& letters, Cursor data, Cie& cie) {
  for (uint64_t i = 1; i < letters.size; ++i) {
    switch (letters.data[i]) {
      case 'R': cie.address_encoding = with_size(section, data.u8()); break;
      case 'L': cie.lsda_encoding = with_size(section, data.u8()); break;
      case 'S': cie.signal_frame = true; break;
      case 'P':
        if (const uint8_t encoding = data.u8(); encoding != pe::omitted)
          pe::read_number(data, with_size(section, encoding));
        break;
      case 'B': cie.signs_with_key_b = true; break;
      case 'G': break;  // AArch64's tagged stacks, which do not bear on unwinding
      default: return data.ok();
    }
  }
  return data.ok();
}

// Nearly every CIE is "zR" with one byte for each field, which takes no parsing.
bool parse_common_cie(const FrameSection& section, uint64_t offset, Cie& cie) {
  struct [[gnu::packed]] {
    uint32_t length;
    uint64_t id_version_letters;
    uint8_t code_alignment, data_alignment, return_column, augmentation_size, address_encoding;
  } head;
  const uint64_t address = section.bytes.address + offset;
  if (section.format != FrameSection::Format::eh_frame || !section.bytes.read(address, head)) return false;
  const uint64_t size = uint64_t{head.length} + sizeof head.length;
  if (head.id_version_letters != 0x00527a01'00000000 || head.code_alignment >= 0x80 || head.data_alignment >= 0x80 ||
      head.return_column >= Row::columns || head.augmentation_size != 1 || size - sizeof head > longest_cie_program ||
      !section.bytes.contains(address, size)) {
    return false;
  }
  const int data_alignment = (head.data_alignment & 0x3f) - (head.data_alignment & 0x40);
  cie = {head.code_alignment,
         data_alignment,
         head.return_column,
         head.address_encoding,
         pe::omitted,
         true,
         false,
         false,
         {section.bytes.data + offset + sizeof head, size - sizeof head, address + sizeof head}};
  return true;
}

[[gnu::noinline]] bool parse_cie(const FrameSection& section, uint64_t offset, Cie& cie) {
  const Entry entry = read_entry(section, offset);
  if (entry.kind != Entry::Kind::cie) return false;
  Cursor cursor(entry.body);
  const uint8_t version = cursor.u8();
  if (version != 1 && version != 3 && version != 4) return false;
  const Region letters = Cursor(cursor.rest().from(cursor.address(), max_letters)).zero_terminated();
  cursor.skip(letters.size);
  if (cursor.u8() != 0) return false;
  cie.address_encoding = with_size(section, pe::absolute);
  cie.lsda_encoding = pe::omitted;
  cie.has_augmentation_data = letters.matches(letters.address, "z");
  cie.signal_frame = letters.matches(letters.address, "S");
  if (letters.matches(letters.address, "eh")) {
    cursor.skip(sizeof(uint64_t));
  } else if (!cie.has_augmentation_data && letters.size != (cie.signal_frame ? 1 : 0)) {
    return false;
  }
  if (version == 4) {
    const uint8_t address_size = cursor.u8();
    const uint8_t segment_size = cursor.u8();
    if (address_size != (section.is_32_bit ? 4 : 8) || segment_size != 0) return false;
  }
  cie.code_alignment = cursor.uleb();
  cie.data_alignment = cursor.sleb();
  const uint64_t return_column = version == 1 ? cursor.u8() : cursor.uleb();
  cie.return_column = static_cast<uint8_t>(return_column);
  if (cie.has_augmentation_data && !parse_augmentation(section, letters, Cursor(cursor.take(cursor.uleb())), cie))
    return false;
  cie.program = cursor.rest();
  return cursor.ok() && return_column < Row::columns && cie.program.size <= longest_cie_program;
}

// And its FDEs have two 4-byte fields, the first relative to itself.
bool parse_common_fde(const FrameSection& section, uint64_t offset, Fde& fde) {
  struct [[gnu::packed]] {
    uint32_t length, to_cie;
    int32_t start, size;
    uint8_t augmentation_size;
  } head;
  const uint64_t address = section.bytes.address + offset;
  if (!section.bytes.read(address, head)) return false;
  const uint64_t size = uint64_t{head.length} + sizeof head.length;
  if (head.length == UINT32_MAX || size < sizeof head || !section.bytes.contains(address, size) || head.start == 0 ||
      head.size < 0 || head.augmentation_size != 0 || !parse_common_cie(section, offset + 4 - head.to_cie, fde.cie) ||
      fde.cie.address_encoding != (pe::pc_relative | pe::sdata4)) {
    return false;
  }
  fde.offset = offset;
  fde.start = address + 8 + head.start;
  fde.end = fde.start + head.size;
  fde.program = {section.bytes.data + offset + sizeof head, size - sizeof head, address + sizeof head};
  fde.augmentation = {};
  return fde.end >= fde.start;
}

[[gnu::noinline, gnu::flatten]] TableError parse_any_fde(const FrameSection& section, uint64_t offset, Fde& fde) {
  const Entry entry = read_entry(section, offset);
  if (entry.kind != Entry::Kind::fde) return TableError::bad_length;
  if (!parse_cie(section, entry.cie_offset, fde.cie)) return TableError::bad_cie;
  Cursor cursor(entry.body);
  fde.offset = offset;
  fde.start = pe::read_pointer(cursor, fde.cie.address_encoding, {section.image});
  fde.end = fde.start + pe::read_number(cursor, fde.cie.address_encoding & 0x0f);
  fde.augmentation = fde.cie.has_augmentation_data ? cursor.take(cursor.uleb()) : Region{};
  fde.program = cursor.rest();
  return cursor.ok() && fde.end >= fde.start ? TableError::none : TableError::bad_pointer;
}

}  // namespace

[[gnu::flatten]] TableError FrameSection::parse_fde(uint64_t offset, Fde& fde) const {
  return parse_common_fde(*this, offset, fde) ? TableError::none : parse_any_fde(*this, offset, fde);
}

uint64_t FrameSection::lsda(const Fde& fde) const {
  if (fde.cie.lsda_encoding == pe::omitted) return 0;
  Cursor cursor(fde.augmentation);
  const uint64_t address = pe::read_pointer(cursor, fde.cie.lsda_encoding, {image, 0, fde.start});
  return cursor.ok() ? address : 0;
}

bool FrameSection::covers_code(const Fde& fde) const {
  if (fde.start == 0 || fde.start == fde.end) return false;
  return image == nullptr || image->code_at(fde.start).contains(fde.start, fde.end - fde.start);
}

bool FdeReader::next(Fde& fde) {
  damage_ = {};
  while (offset_ < section_.bytes.size) {
    const Entry entry = read_entry(section_, offset_);
    TableError error = TableError::bad_length;
    if (entry.kind == Entry::Kind::fde) error = section_.parse_fde(offset_, fde);
    if (entry.kind == Entry::Kind::cie) {
      error = parse_cie(section_, offset_, fde.cie) ? TableError::none : TableError::bad_cie;
    }
    if (error != TableError::none) {
      if (entry.kind != Entry::Kind::terminator) damage_ = {offset_, error};
      return search(fde);
    }
    search_from_ = offset_ + entry_alignment;
    offset_ = entry.body.end() - section_.bytes.address;
    if (entry.kind == Entry::Kind::fde) return true;
  }
  return false;
}

bool FdeReader::search(Fde& fde) {
  const uint64_t limit = offset_ + longest_search;
  for (uint64_t at = search_from_; at < section_.bytes.size && at < limit; at += entry_alignment) {
    if (section_.parse_fde(at, fde) != TableError::none || !section_.covers_code(fde)) continue;
    search_from_ = at + entry_alignment;
    offset_ = fde.program.end() - section_.bytes.address;
    return true;
  }
  offset_ = section_.bytes.size;
  return false;
}

}  // namespace unspool
