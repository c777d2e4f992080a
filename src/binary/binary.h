#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"
#include "binary/flow/row_from_entry.h"
#include "binary/flow/sframe_functions.h"
#include "binary/go/module_data.h"
#include "binary/table_preference.h"
#include "unwind/elf/image.h"
#include "unwind/table_lookup.h"
#include "unwind/tables/frame_table.h"

namespace unspool::binary {

constexpr std::string_view vdso_path = "[vdso]";
constexpr uint16_t loongarch_machine = 258;  // EM_LOONGARCH, which older headers lack

// An executable PT_LOAD segment.
struct CodeSegment {
  uint64_t offset = 0;
  uint64_t size = 0;  // in the file
  uint64_t address = 0;
};

// A program or a shared library, and its unwind tables, which are not touched until they are needed. Addresses are
// link-time addresses. Not for concurrent use.
class Binary : public ElfFile {
 public:
  // These throw Failure, naming the path, for anything but a linked, 64-bit, little-endian ELF file.
  explicit Binary(ElfFile file);
  Binary(std::shared_ptr<const FileBytes> file, const std::string& path)
      : Binary(ElfFile(std::move(file), {nullptr, path})) {}
  static std::unique_ptr<Binary> open(const std::string& path);  // that the user gave

  // Gives null instead. JIT compilers map such files.
  static std::shared_ptr<Binary> of(std::shared_ptr<const FileBytes> file, RootedPath location);

  // These throw Failure too.
  void require_supported(const std::string& path) const;
  void require_whole(const std::string& path) const;

  const ElfImage& image() const { return image_; }
  uint16_t machine() const { return machine_; }

  // Where the kernel starts it; 0 for a library.
  uint64_t program_entry() const { return program_entry_; }

  const std::vector<CodeSegment>& code_segments() const { return code_segments_; }

  // The address of the code at a file offset.
  std::optional<uint64_t> code_address(uint64_t offset) const;

  // Their sections are empty if the file has none.
  const FrameSection& eh_frame() { return eh_frame_table().table.section; }
  const FrameSection& debug_frame() { return debug_frame_table().table.section; }
  bool has_unreadable_debug_frame() { return debug_frame_table().unreadable; }
  Region sframe() const;

  // Whether a section header gave the size. An .eh_frame that is found through its segment has none.
  bool has_exact_size(const FrameSection& section) const {
    return section.format == FrameSection::Format::debug_frame || !sections().find(".eh_frame").bytes.empty();
  }

  const flow::SframeFunctions& sframe_functions();

  // Null unless it has Go code, with a table that can be read.
  const go::Pclntab* go_table() const { return go_module().table ? &*go_module().table : nullptr; }

  // Why its .sframe or Go's tables cannot be read, each as a sentence.
  std::vector<std::string> why_tables_are_ignored() const;

  TableLookup find_row(uint64_t address, Row& row, TablePreference tables = TablePreference::dwarf_first);
  std::optional<Fde> find_fde(uint64_t address);
  void prefetch_fde(uint64_t address) const {
    if (eh_frame_) eh_frame_->table.prefetch_fde(address);
  }

  // Of the FDE or SFrame function that covers the address.
  std::optional<uint64_t> function_start(uint64_t address);

  // For code that no table covers, by following it from its function's entry.
  bool derive_row(uint64_t address, Row& row);

 private:
  struct OwnedTable {
    FrameTable table;
    SectionData data;
    std::vector<IndexEntry> built_index;
    bool unreadable = false;

    TableError find_fde(uint64_t address, Fde& fde);
    TableError find_row(uint64_t address, Row& row);
    void build_index();
  };

  const go::ModuleData& go_module() const;
  OwnedTable& eh_frame_table();
  OwnedTable& debug_frame_table();
  TableLookup find_dwarf_row(uint64_t address, Row& row);

  ElfImage image_;
  uint16_t machine_ = 0;
  uint64_t program_entry_ = 0;
  std::vector<CodeSegment> code_segments_;
  std::optional<OwnedTable> eh_frame_;
  std::optional<OwnedTable> debug_frame_;
  std::optional<flow::SframeFunctions> sframe_functions_;
  mutable std::optional<go::ModuleData> go_module_;
  std::unique_ptr<flow::FunctionTable> tabled_functions_;
  std::list<flow::RowsFromEntry> untabled_code_;
};

}  // namespace unspool::binary
