#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/flow/row_from_entry.h"
#include "binary/flow/sframe_functions.h"
#include "binary/table_preference.h"
#include "support/file_bytes.h"
#include "unwind/elf/image.h"
#include "unwind/elf/sections.h"
#include "unwind/table_lookup.h"
#include "unwind/tables/frame_table.h"

namespace unspool::binary {

// An ELF file and its unwind tables, which are not touched until they are needed. Addresses are link-time addresses.
// Not for concurrent use.
class Binary {
 public:
  // Throws Failure, naming `path`, for anything but a linked, 64-bit, little-endian ELF file.
  Binary(std::shared_ptr<const FileBytes> file, const std::string& path);
  static std::unique_ptr<Binary> open(const std::string& path);

  // These throw Failure too.
  void require_supported(const std::string& path) const;
  void require_whole(const std::string& path) const;

  bool has_code() const;

  const FileBytes& file() const { return *file_; }
  const std::shared_ptr<const FileBytes>& shared_file() const { return file_; }
  const ElfImage& image() const { return image_; }
  const SectionTable& sections() const { return sections_; }
  uint16_t machine() const { return machine_; }
  const std::string& build_id() const { return build_id_; }  // in hex

  // Where the kernel starts it; 0 for a library.
  uint64_t program_entry() const { return program_entry_; }

  const std::vector<Elf64_Phdr>& code_segments() const { return code_segments_; }

  // The address of the code at a file offset.
  std::optional<uint64_t> code_address(uint64_t offset) const;

  // Their sections are empty if the file has none.
  const FrameSection& eh_frame() { return eh_frame_table().table.section; }
  const FrameSection& debug_frame() { return debug_frame_table().table.section; }
  bool has_unreadable_debug_frame() { return debug_frame_table().unreadable; }
  Region sframe() const;

  // Why its .sframe cannot be read, as a sentence, if that is so.
  std::optional<std::string> why_sframe_is_ignored() const;
  const flow::SframeFunctions& sframe_functions();

  TableLookup find_row(uint64_t address, Row& row, TablePreference tables = TablePreference::dwarf_first);
  std::optional<Fde> find_fde(uint64_t address);

  // Of the FDE or SFrame function that covers the address.
  std::optional<uint64_t> function_start(uint64_t address);

  // For code that no table covers, by following it from its function's entry.
  bool derive_row(uint64_t address, Row& row);

 private:
  struct OwnedTable {
    FrameTable table;
    std::vector<uint8_t> decompressed;
    std::vector<IndexEntry> built_index;
    bool unreadable = false;

    TableError find_fde(uint64_t address, Fde& fde);
    TableError find_row(uint64_t address, Row& row);
    void build_index();
  };

  OwnedTable& eh_frame_table();
  OwnedTable& debug_frame_table();
  TableLookup find_dwarf_row(uint64_t address, Row& row);

  std::shared_ptr<const FileBytes> file_;
  ElfImage image_;
  SectionTable sections_;
  uint16_t machine_ = 0;
  uint64_t program_entry_ = 0;
  std::vector<Elf64_Phdr> code_segments_;
  std::string build_id_;
  std::optional<OwnedTable> eh_frame_;
  std::optional<OwnedTable> debug_frame_;
  std::optional<flow::SframeFunctions> sframe_functions_;
  std::unique_ptr<flow::FunctionTable> tabled_functions_;
  std::list<flow::RowsFromEntry> untabled_code_;
};

}  // namespace unspool::binary
