#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/file_bytes.h"
#include "unwind/elf/sections.h"

namespace unspool::binary {

// Linkers write about a dozen. Each lookup of an address goes through them all.
constexpr unsigned most_segments = 256;

// The root directory of a process, which may be in a container. Null stands for ours.
using Root = std::shared_ptr<const Descriptor>;

// Null if the process is gone, or not ours to read.
Root open_root_of(pid_t pid);

// An untrusted path, and the root in which it is resolved.
struct RootedPath {
  Root root;
  std::string path;

  Descriptor open() const;
  RootedPath without_links() const;  // unchanged if it leads nowhere
  RootedPath sibling(std::string_view name) const;
};

// A section's bytes after decompression.
struct SectionData {
  Region bytes;
  std::vector<uint8_t> decompressed;  // owns them, if the section is compressed
};

// Any 64-bit ELF file, seen through its sections: a binary, its debug file, a dwz supplement or a .dwp package.
class ElfFile {
 public:
  // Nothing for a null pointer or another kind of file.
  static std::optional<ElfFile> of(std::shared_ptr<const FileBytes> file, RootedPath location);
  static std::optional<ElfFile> open(const RootedPath& location);

  const FileBytes& file() const { return *file_; }
  const SectionTable& sections() const { return sections_; }
  const std::string& build_id() const { return build_id_; }  // in hex
  const RootedPath& location() const { return location_; }   // where it was found

  // Its section headers, which come last, are not all there.
  bool is_cut_short() const;

  // As "info" for .debug_info, in either spelling. To read gives nothing if it cannot be decompressed.
  Section debug_section(std::string_view name) const;
  std::optional<SectionData> read_debug_section(std::string_view name) const;

  bool has_code() const { return sections_.find(".text").header.sh_type != SHT_NOBITS; }
  bool has_dwarf() const { return !debug_section("info").bytes.empty(); }
  bool has_full_symbols() const { return !sections_.find(SHT_SYMTAB).bytes.empty(); }

  // MiniDebugInfo: a compressed ELF file with the symbols that are not exported.
  bool has_mini_debug_info() const { return !sections_.find(".gnu_debugdata").bytes.empty(); }
  std::optional<ElfFile> mini_debug_info() const;

  // How it refers to another file; the path is empty if it does not.
  struct Link {
    std::string path;
    std::string id;  // in hex
    uint32_t checksum = 0;
  };
  Link debug_link() const;
  Link supplement_link() const;

 private:
  friend class Binary;  // which checks the header itself, to say what is wrong

  ElfFile(std::shared_ptr<const FileBytes> file, RootedPath location);

  std::shared_ptr<const FileBytes> file_;
  RootedPath location_;
  SectionTable sections_;
  std::string build_id_;
};

}  // namespace unspool::binary
