#pragma once

#include <elf.h>

#include <cstdint>

#include "unwind/bytes/region.h"

namespace unspool {

enum class ElfError : uint8_t { none, not_elf, not_64_bit_little_endian, cut_short };

// A 64-bit ELF image seen through its program headers: a file, or a module loaded in this process. Its addresses are
// link-time addresses for a file and run-time addresses for a module. It owns nothing.
class ElfImage {
 public:
  static ElfError check_header(const Region& file, Elf64_Ehdr& header);

  // `file` has address 0.
  static ElfError from_file(const Region& file, ElfImage& image);

  // The caller guarantees that the readable segments that `program_headers` lists are mapped, moved by `bias`.
  static ElfImage from_memory(const Region& program_headers, uint64_t bias, uint64_t entry);

  uint64_t bias() const { return bias_; }
  uint64_t entry() const { return entry_; }

  unsigned segment_count() const { return segment_count_; }
  Elf64_Phdr segment(unsigned index) const;

  // What a PT_LOAD segment takes from the file, as far as that can be read.
  Region contents(const Elf64_Phdr& load) const;

  // The whole loaded segment that holds `address` and has all of `flags`; empty if there is none.
  Region load_at(uint64_t address, uint32_t flags = 0) const;
  Region code_at(uint64_t address) const { return load_at(address, PF_X); }

  // From `address` to the end of its segment.
  Region bytes_from(uint64_t address) const { return load_at(address).from(address); }

  // The first segment of a type that lies inside a loaded one, such as PT_DYNAMIC.
  Region find_segment(uint32_t type) const;

  // The value of the first dynamic entry with `tag`.
  bool find_dynamic(int64_t tag, uint64_t& value) const;

  Region build_id() const { return find_note("GNU\0", NT_GNU_BUILD_ID); }
  bool has_go_build_id() const { return !find_note("Go\0\0", 4).empty(); }

  // Whether the kernel can start it: a program or a dynamic loader, as against a library.
  bool is_program() const;

 private:
  Region find_note(const char (&owner)[5], uint32_t type) const;

  const uint8_t* program_headers_ = nullptr;
  const uint8_t* file_ = nullptr;  // null for a loaded module
  uint64_t file_size_ = 0;
  uint64_t bias_ = 0;
  uint64_t entry_ = 0;
  unsigned segment_count_ = 0;
};

// The descriptor of the first such note among `notes`, or an empty region.
Region find_note(const Region& notes, uint64_t alignment, const char (&owner)[5], uint32_t type);

inline Region find_build_id(const Region& notes, uint64_t alignment) {
  return find_note(notes, alignment, "GNU\0", NT_GNU_BUILD_ID);
}

}  // namespace unspool
