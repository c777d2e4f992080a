// A copy of a binary with a loaded .sframe section. Nothing that the binary loads moves. There is no room for more
// program headers where they are, so they join the table in a new read-only segment above all others:
//
//   the original | zeros | program headers, .sframe | section names, section headers
//
// The zeros stand for .bss. They give the new segment the first one's distance between address and file offset, which
// Linux before 5.18, QEMU and the dynamic loader assume when they add e_phoff to the address of the ELF header.

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <span>
#include <vector>

#include "audit/tables/inputs.h"
#include "audit/tables/sframe_from_dwarf.h"
#include "audit/tables/tables.h"
#include "binary/symbol_table.h"
#include "support/failure.h"
#include "support/staged_file.h"
#include "support/text.h"
#include "unwind/tables/sframe.h"

namespace unspool::audit {
namespace {

constexpr const char* output_option = "--write-sframe";
constexpr uint32_t sframe_section_type = 0x6ffffff4;  // SHT_GNU_SFRAME, which older headers lack
constexpr uint64_t table_alignment = 8;
constexpr uint64_t smallest_page = 4096;
constexpr uint64_t largest_span = uint64_t{1} << 40;  // of a sound binary's addresses

uint64_t round_up(uint64_t value, uint64_t alignment) { return (value + alignment - 1) & -alignment; }

bool is_load(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; }

template <class T>
std::string bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// Bytes for an offset of the copy.
struct Patch {
  uint64_t offset = 0;
  std::string bytes;
};

struct SframeCopy {
  uint64_t kept_size = 0;  // of the original, from its start
  std::vector<Patch> patches;
};

class Planner {
 public:
  Planner(const binary::Binary& binary, const std::string& path)
      : path_(path), file_(binary.file().bytes()), sections_(binary.sections()), copy_{file_.size} {
    file_.read(0, header_);
    for (unsigned i = 0; i < binary.image().segment_count(); ++i) segments_.push_back(binary.image().segment(i));
  }

  // Throws Failure if the binary's headers are too damaged to extend.
  SframeCopy plan(const SframeEncoder& table) {
    require_sound_headers();
    drop_earlier_table();
    const Elf64_Phdr placed = add_segments(table.size());
    copy_.patches.push_back({placed.p_offset, bytes_of<uint8_t>(table.bytes(placed.p_vaddr))});
    if (sections_.size() != 0) add_section(placed);
    copy_.patches.push_back({0, bytes_of<Elf64_Ehdr>({&header_, 1})});
    return copy_;
  }

 private:
  uint64_t names_index() const {
    return header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : sections_.at(0).header.sh_link;
  }

  uint64_t section_headers_end() const { return header_.e_shoff + sections_.size() * sizeof(Elf64_Shdr); }

  void require_sound_headers() const {
    const auto first = std::ranges::find_if(segments_, is_load);
    if (first == segments_.end()) throw Failure("{} has no loadable segment", path_);
    for (const Elf64_Phdr& load : segments_) {
      if (!is_load(load)) continue;
      if (load.p_filesz != 0 && !file_.contains(load.p_offset, load.p_filesz)) {
        throw Failure("{} is cut short: its segments are not all there", path_);
      }
      if (load.p_vaddr - first->p_vaddr > largest_span || load.p_memsz > largest_span || load.p_align > largest_span ||
          (load.p_align != 0 && !std::has_single_bit(load.p_align))) {
        throw Failure("{} has a damaged program header, for the segment at {:#x}", path_, load.p_vaddr);
      }
    }
    if (header_.e_shoff != 0 && (sections_.size() < header_.e_shnum || sections_.at(names_index()).bytes.empty())) {
      throw Failure("{} is cut short or damaged: its section headers cannot be read", path_);
    }
  }

  // A table that a linker made stays in its segment, unused. One that we added goes, and its segment with it.
  void drop_earlier_table() {
    const auto found = std::ranges::find(segments_, sframe_segment, &Elf64_Phdr::p_type);
    if (found == segments_.end()) return;
    const Elf64_Phdr table = *found;
    const bool follows_headers = table.p_offset == header_.e_phoff + segments_.size() * sizeof(Elf64_Phdr);
    const auto is_ours = [&](const Elf64_Phdr& load) {
      return is_load(load) && follows_headers && load.p_offset == header_.e_phoff &&
             load.p_offset + load.p_filesz == table.p_offset + table.p_filesz;
    };
    const auto first_load = std::ranges::find_if(segments_, is_load);
    if (const auto ours = std::find_if(first_load + 1, segments_.end(), is_ours); ours != segments_.end()) {
      segments_.erase(ours);
      if (ends_with_our_parts(table)) copy_.kept_size = header_.e_phoff;
    }
    std::erase_if(segments_, [](const Elf64_Phdr& segment) { return segment.p_type == sframe_segment; });
  }

  // Whether nothing but what is about to be written again lies past the program headers.
  bool ends_with_our_parts(const Elf64_Phdr& table) const {
    const uint64_t table_end = table.p_offset + table.p_filesz;
    if (sections_.size() == 0) return file_.size == table_end;
    const Elf64_Shdr names = sections_.at(names_index()).header;
    return names.sh_offset == table_end && header_.e_shoff == round_up(table_end + names.sh_size, table_alignment) &&
           file_.size == section_headers_end();
  }

  // Returns the table's own header.
  Elf64_Phdr add_segments(uint64_t table_size) {
    const Elf64_Phdr first = *std::ranges::find_if(segments_, is_load);
    const uint64_t base = first.p_vaddr - first.p_offset;
    const uint64_t alignment = std::max(first.p_align, smallest_page);
    uint64_t offset = copy_.kept_size;
    size_t after_loads = 0;
    for (size_t i = 0; i < segments_.size(); ++i) {
      if (!is_load(segments_[i])) continue;
      // GNU strip moves the program headers down by up to a page, which must not bring them onto .bss.
      offset = std::max(offset, segments_[i].p_vaddr + segments_[i].p_memsz - base + alignment);
      after_loads = i + 1;
    }
    offset = round_up(offset, alignment);

    const auto segment = [base](uint32_t type, uint64_t at, uint64_t size, uint64_t align) {
      return Elf64_Phdr{type, PF_R, at, base + at, base + at, size, size, align};
    };
    const uint64_t headers_size = (segments_.size() + 2) * sizeof(Elf64_Phdr);
    const Elf64_Phdr table = segment(sframe_segment, offset + headers_size, table_size, table_alignment);
    segments_.insert(segments_.begin() + static_cast<ptrdiff_t>(after_loads),
                     segment(PT_LOAD, offset, headers_size + table_size, alignment));
    segments_.push_back(table);
    for (Elf64_Phdr& other : segments_) {
      if (other.p_type == PT_PHDR) other = segment(PT_PHDR, offset, headers_size, table_alignment);
    }
    header_.e_phoff = offset;
    header_.e_phnum = static_cast<uint16_t>(segments_.size());
    copy_.patches.push_back({offset, bytes_of<Elf64_Phdr>(segments_)});
    return table;
  }

  // Every other section keeps its number, which symbols hold.
  void add_section(const Elf64_Phdr& table) {
    const Region old_names = sections_.at(names_index()).bytes;
    std::string names = bytes_of<uint8_t>({old_names.data, old_names.size});
    std::vector<Elf64_Shdr> headers;
    size_t own = sections_.size();
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section section = sections_.at(i);
      headers.push_back(section.header);
      if (i != 0 && section.name == ".sframe") own = std::min(own, i);
    }
    if (own == headers.size()) {
      headers.push_back({.sh_name = static_cast<uint32_t>(names.size())});
      names.append(".sframe").push_back('\0');
    }
    headers[own] = {.sh_name = headers[own].sh_name,
                    .sh_type = sframe_section_type,
                    .sh_flags = SHF_ALLOC,
                    .sh_addr = table.p_vaddr,
                    .sh_offset = table.p_offset,
                    .sh_size = table.p_filesz,
                    .sh_addralign = table_alignment};

    const uint64_t names_offset = table.p_offset + table.p_filesz;
    headers[names_index()].sh_offset = names_offset;
    headers[names_index()].sh_size = names.size();
    const bool count_fits = headers.size() < SHN_LORESERVE;
    headers[0].sh_size = count_fits ? 0 : headers.size();
    header_.e_shnum = static_cast<uint16_t>(count_fits ? headers.size() : 0);
    header_.e_shoff = round_up(names_offset + names.size(), table_alignment);
    copy_.patches.push_back({names_offset, names});
    copy_.patches.push_back({header_.e_shoff, bytes_of<Elf64_Shdr>(headers)});
  }

  const std::string& path_;
  Region file_;
  const SectionTable& sections_;
  Elf64_Ehdr header_ = {};
  std::vector<Elf64_Phdr> segments_;
  SframeCopy copy_;
};

// What no patch covers stays a hole, which takes no room on disk.
void write_copy(const binary::Binary& binary, const std::string& input, const SframeCopy& copy,
                const std::string& output) {
  StagedFile file(output, output_option);
  const int descriptor = file.descriptor();
  bool written = write_all(descriptor, {reinterpret_cast<const char*>(binary.file().bytes().data), copy.kept_size});
  for (const auto& [offset, bytes] : copy.patches) {
    written = written && lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) >= 0 && write_all(descriptor, bytes);
  }
  struct stat original = {};
  if (written && stat(input.c_str(), &original) == 0) written = fchmod(descriptor, original.st_mode & 0777) == 0;
  if (!written) fail_to_write(output, errno, output_option);
  if (binary.file().was_overwritten()) throw Failure("{} changed while it was being copied; try again", input);
  file.publish();
}

void list_omissions(binary::Binary& binary, const std::vector<Omission>& omissions, binary::FileFinder& finder,
                    std::FILE* out) {
  const binary::SymbolTable symbols(&binary, finder.find_symbol_file(binary));
  for (const Omission& omission : omissions) {
    const std::string name = symbols.name_at(omission.start);
    fmt::print(out, "{:#x}..{:#x} {}: {}\n", omission.start, omission.end, name.empty() ? "(no name)" : printable(name),
               omission.reason);
  }
  std::fflush(out);
}

}  // namespace

void write_sframe(const std::string& input, const std::string& output, unsigned version, binary::FileFinder& finder,
                  std::FILE* out) {
  const std::unique_ptr<binary::Binary> binary = binary::Binary::open(input);
  if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored)) {
    throw Failure("{} is the input, which is never changed; name another file with {}", output, output_option);
  }
  require_sframe_abi(*binary, input);
  require_readable_tables(*binary, input);
  const SframeFromDwarf result = convert_to_sframe(*binary, input, version);
  if (result.described_bytes == 0) throw Failure("{} has no .eh_frame or .debug_frame to make SFrame from", input);
  if (result.table.function_count() == 0) {
    list_omissions(*binary, result.omissions, finder, out);
    throw Failure("none of the code of {} can be encoded in SFrame version {}", input, version);
  }
  write_copy(*binary, input, Planner(*binary, input).plan(result.table), output);
  list_omissions(*binary, result.omissions, finder, out);
  fmt::print(stderr,
             "unspool: wrote {} with SFrame version {}: {} functions and {} rows in {} bytes; {} of the {} bytes of "
             "code that DWARF describes are left out\n",
             printable(output), version, result.table.function_count(), result.table.row_count(), result.table.size(),
             result.omitted_bytes, result.described_bytes);
}

}  // namespace unspool::audit
