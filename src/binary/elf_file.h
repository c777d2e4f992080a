#pragma once

#include <memory>
#include <optional>
#include <string>

#include "support/file_bytes.h"
#include "unwind/elf/sections.h"

namespace unspool::binary {

// Any 64-bit ELF file, seen through its sections: a binary, its debug file, or the part that dwz has split off.
struct ElfFile {
  // Nothing for a null pointer or another kind of file.
  static std::optional<ElfFile> of(std::shared_ptr<const FileBytes> bytes, std::string path);
  static std::optional<ElfFile> open(const std::string& path);  // as an untrusted path

  // Its section headers, which come last, are not all there.
  bool is_cut_short() const;

  // As "info" for .debug_info, in either spelling.
  Section debug_section(std::string_view name) const;
  bool has_dwarf() const { return !debug_section("info").bytes.empty(); }
  bool has_full_symbols() const { return !sections.find(SHT_SYMTAB).bytes.empty(); }

  // MiniDebugInfo: a compressed ELF file with the symbols that are not exported.
  bool has_mini_debug_info() const { return !sections.find(".gnu_debugdata").bytes.empty(); }
  std::optional<ElfFile> mini_debug_info() const;

  // How it refers to another file; the path is empty if it does not.
  struct Link {
    std::string path;
    std::string id;  // in hex
    uint32_t checksum = 0;
  };
  Link debug_link() const;
  Link supplement_link() const;

  std::shared_ptr<const FileBytes> bytes;
  std::string path;
  SectionTable sections;
  std::string build_id;  // in hex
};

}  // namespace unspool::binary
