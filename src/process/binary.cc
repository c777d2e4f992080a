#include "process/binary.h"

#include <utility>

#include "process/decompress.h"
#include "support/failure.h"
#include "support/text.h"
#include "tables/find_row.h"

namespace unspool::process {

Binary::Binary(std::unique_ptr<FileBytes> file, const std::string& path) : file_(std::move(file)) {
  switch (ElfImage::from_file(file_->bytes(), image_)) {
    case ElfError::none: break;
    case ElfError::not_elf: throw Failure("{} is not an ELF file", path);
    case ElfError::cut_short: throw Failure("{} is cut short: its ELF headers are not all there", path);
    case ElfError::not_64_bit_little_endian:
      throw Failure("{} is unsupported: it is a 32-bit or big-endian ELF file", path);
  }
  Elf64_Ehdr header = {};
  file_->bytes().read(0, header);
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    throw Failure("{} is not a program or a shared library; an object file must be linked first", path);
  }
  machine_ = header.e_machine;
  sections_ = SectionTable(file_->bytes());
  program_entry_ = image_.is_program() ? image_.entry() : 0;
  for (unsigned i = 0; i < image_.segment_count(); ++i) {
    const Elf64_Phdr load = image_.segment(i);
    if (load.p_type == PT_LOAD && (load.p_flags & PF_X) != 0) code_segments_.push_back(load);
  }
  const Region id = image_.build_id();
  build_id_ = to_hex({id.data, id.size});
}

std::unique_ptr<Binary> Binary::open(const std::string& path) {
  std::unique_ptr<FileBytes> file = FileBytes::load(open_regular_file(path));
  if (!file) throw Failure("cannot read {}: {}", path, errno == ENODEV ? "it is not a regular file" : error_text());
  return std::make_unique<Binary>(std::move(file), path);
}

std::optional<uint64_t> Binary::code_address(uint64_t offset) const {
  for (const Elf64_Phdr& load : code_segments_) {
    if (offset - load.p_offset < load.p_filesz) return load.p_vaddr + (offset - load.p_offset);
  }
  return std::nullopt;
}

TableLookup Binary::find_row(uint64_t address, Row& row) {
  const TableError error = eh_frame_table().find_row(address, row);
  if (error == TableError::none) return {error};
  const TableError debug_error = debug_frame_table().find_row(address, row);
  return {debug_error == TableError::not_covered ? error : debug_error};
}

std::optional<Fde> Binary::find_fde(uint64_t address) {
  Fde fde;
  if (eh_frame_table().find_fde(address, fde) == TableError::none) return fde;
  if (debug_frame_table().find_fde(address, fde) == TableError::none) return fde;
  return std::nullopt;
}

Binary::OwnedTable& Binary::eh_frame_table() {
  if (!eh_frame_) eh_frame_.emplace().table = find_eh_frame(image_, sections_.find(".eh_frame").bytes);
  return *eh_frame_;
}

Binary::OwnedTable& Binary::debug_frame_table() {
  if (debug_frame_) return *debug_frame_;
  OwnedTable& owned = debug_frame_.emplace();
  Section section = sections_.find(".debug_frame");
  if (section.bytes.empty()) section = sections_.find(".zdebug_frame");
  if (is_compressed(section)) {
    std::optional<std::vector<uint8_t>> bytes = decompress(section);
    owned.unreadable = !bytes;
    if (bytes) owned.decompressed = std::move(*bytes);
    section.bytes = {owned.decompressed.data(), owned.decompressed.size(), 0};
  }
  owned.table.section = {section.bytes, FrameSection::Format::debug_frame, &image_};
  return owned;
}

TableError Binary::OwnedTable::find_fde(uint64_t address, Fde& fde) {
  if (!table.is_indexed() && built_index.empty()) build_index();
  const TableError error = table.find_fde(address, fde);
  if (error != TableError::bad_index || !built_index.empty()) return error;
  build_index();
  return table.find_fde(address, fde);
}

TableError Binary::OwnedTable::find_row(uint64_t address, Row& row) {
  Fde fde;
  const TableError error = find_fde(address, fde);
  return error == TableError::none ? unspool::find_row(table.section, fde, address, row) : error;
}

void Binary::OwnedTable::build_index() {
  size_t count = 1;  // never empty, which is how a built index is told
  FdeReader reader(table.section);
  for (Fde fde; reader.next(fde);) ++count;
  built_index.resize(count);
  table.build_index(built_index);
}

}  // namespace unspool::process
