#include "unwind/elf/image.h"

#include "unwind/bytes/cursor.h"

namespace unspool {

ElfError ElfImage::check_header(const Region& file, Elf64_Ehdr& header) {
  if (!file.matches(file.address, ELFMAG)) return ElfError::not_elf;
  if (!file.read(file.address, header)) return ElfError::cut_short;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return ElfError::not_64_bit_little_endian;
  }
  return header.e_phnum == 0 || header.e_phentsize == sizeof(Elf64_Phdr) ? ElfError::none : ElfError::not_elf;
}

ElfError ElfImage::from_file(const Region& file, ElfImage& image) {
  Elf64_Ehdr header;
  if (const ElfError error = check_header(file, header); error != ElfError::none) return error;
  const uint64_t headers_size = header.e_phnum * sizeof(Elf64_Phdr);
  const Region program_headers = file.from(header.e_phoff, headers_size);
  if (program_headers.size != headers_size) return ElfError::cut_short;
  image = from_memory(program_headers, 0, header.e_entry);
  image.file_ = file.data;
  image.file_size_ = file.size;
  return ElfError::none;
}

ElfImage ElfImage::from_memory(const Region& program_headers, uint64_t bias, uint64_t entry) {
  ElfImage image;
  image.program_headers_ = program_headers.data;
  image.segment_count_ = static_cast<unsigned>(program_headers.size / sizeof(Elf64_Phdr));
  image.bias_ = bias;
  image.entry_ = entry;
  return image;
}

// Word by word, so that a caller that needs only a few of them keeps no copy on its stack.
Elf64_Phdr ElfImage::segment(unsigned index) const {
  const uint64_t header = reinterpret_cast<uint64_t>(program_headers_) + index * sizeof(Elf64_Phdr);
  const auto word = [&](unsigned number) { return word_at(header + 8 * number); };
  return {static_cast<uint32_t>(word(0)),
          static_cast<uint32_t>(word(0) >> 32),
          word(1),
          word(2),
          word(3),
          word(4),
          word(5),
          word(6)};
}

Region ElfImage::contents(const Elf64_Phdr& load) const {
  const uint64_t address = load.p_vaddr + bias_;
  if (file_ != nullptr) return Region{file_, file_size_, 0}.from(load.p_offset, load.p_filesz).moved_to(address);
  if ((load.p_flags & PF_R) == 0) return {};
  return {reinterpret_cast<const uint8_t*>(address), load.p_filesz, address};
}

[[gnu::flatten]] Region ElfImage::load_at(uint64_t address, uint32_t flags) const {
  for (unsigned i = 0; i < segment_count_; ++i) {
    const Elf64_Phdr load = segment(i);
    if (load.p_type != PT_LOAD || address - bias_ - load.p_vaddr >= load.p_filesz) continue;
    const Region bytes = contents(load);
    if ((load.p_flags & flags) == flags && bytes.contains(address)) return bytes;
  }
  return {};
}

[[gnu::flatten]] Region ElfImage::find_segment(uint32_t type) const {
  for (unsigned i = 0; i < segment_count_; ++i) {
    const Elf64_Phdr header = segment(i);
    const uint64_t address = header.p_vaddr + bias_;
    if (header.p_type == type) return load_at(address).from(address, header.p_filesz);
  }
  return {};
}

bool ElfImage::find_dynamic(int64_t tag, uint64_t& value) const {
  Cursor entries(find_segment(PT_DYNAMIC));
  for (auto entry = entries.read<Elf64_Dyn>(); entry.d_tag != DT_NULL; entry = entries.read<Elf64_Dyn>()) {
    if (entry.d_tag != tag) continue;
    value = entry.d_un.d_val;
    return true;
  }
  return false;
}

Region ElfImage::find_note(const char (&owner)[5], uint32_t type) const {
  for (unsigned i = 0; i < segment_count_; ++i) {
    const Elf64_Phdr notes = segment(i);
    if (notes.p_type != PT_NOTE) continue;
    const uint64_t address = notes.p_vaddr + bias_;
    const Region found =
        unspool::find_note(load_at(address).from(address, notes.p_filesz), notes.p_align == 8 ? 8 : 4, owner, type);
    if (!found.empty()) return found;
  }
  return {};
}

bool ElfImage::is_program() const {
  uint64_t needed = 0;
  return entry_ != bias_ && (!find_segment(PT_INTERP).empty() || !find_dynamic(DT_NEEDED, needed));
}

Region find_note(const Region& notes, uint64_t alignment, const char (&owner)[5], uint32_t type) {
  Cursor cursor(notes.moved_to(0));
  while (!cursor.at_end()) {
    const auto note = cursor.read<Elf64_Nhdr>();
    const Region name = cursor.take(note.n_namesz);
    cursor.skip(-cursor.address() & (alignment - 1));
    const Region descriptor = cursor.take(note.n_descsz);
    if (note.n_type == type && name.matches(name.address, owner)) {
      return descriptor.moved_to(notes.address + descriptor.address);
    }
    cursor.skip(-cursor.address() & (alignment - 1));
  }
  return {};
}

}  // namespace unspool
