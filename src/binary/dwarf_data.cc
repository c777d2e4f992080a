// Given the file itself, libdw would decompress every section for each thread, refuse zstd, and open whatever
// supplement the file names. So it is given the headers of an empty file, whose sections are then pointed at our bytes.

#include "binary/dwarf_data.h"

#include <array>
#include <mutex>
#include <new>
#include <utility>

#include "binary/decompress.h"
#include "support/bytes.h"
#include "support/failure.h"
#include "support/parallel.h"

namespace unspool::binary {
namespace {

// The largest first.
constexpr auto needed_sections = std::to_array<std::string_view>(
    {"info", "str", "line", "abbrev", "ranges", "rnglists", "str_offsets", "addr", "line_str"});

// Section 1 holds the names, and the needed ones follow with one byte each.
std::string empty_file(const Region& original) {
  constexpr uint16_t count = needed_sections.size() + 2;
  Elf64_Ehdr header = {};
  original.read(0, header);
  header.e_type = ET_DYN;
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = sizeof header;
  header.e_shnum = count;
  header.e_shstrndx = 1;

  std::string names(1, '\0');
  std::string needed;
  for (const std::string_view name : needed_sections) {
    append_bytes(needed,
                 Elf64_Shdr{.sh_name = static_cast<uint32_t>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1});
    names.append(".debug_").append(name) += '\0';
  }
  std::string file;
  append_bytes(file, header);
  append_bytes(file, Elf64_Shdr{});
  append_bytes(file, Elf64_Shdr{.sh_type = SHT_STRTAB,
                                .sh_offset = sizeof header + count * sizeof(Elf64_Shdr),
                                .sh_size = names.size()});
  return file + needed + names;
}

// libdw's own handler exits with 1.
__attribute__((noreturn)) void run_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

DwarfData::DwarfData(ElfFile file) : file_(std::move(file)), parts_(needed_sections.size()) {
  share_among_cores(parts_.size(), [this](Tasks& tasks) {
    while (const std::optional<size_t> index = tasks.take()) {
      const Section section = file_.debug_section(needed_sections[*index]);
      Part& part = parts_[*index];
      part.bytes = section.bytes;
      if (is_compressed(section)) {
        std::optional<std::vector<uint8_t>> bytes = decompress(section);
        if (!bytes) throw Failure("{} is damaged, or too large to decompress", section.name);
        part.decompressed = std::move(*bytes);
        part.bytes = {part.decompressed.data(), part.decompressed.size()};
      }
      // libdw hands out pointers to strings without seeing that they end.
      while (needed_sections[*index].ends_with("str") && !part.bytes.empty() &&
             part.bytes.data[part.bytes.size - 1] != 0) {
        --part.bytes.size;
      }
    }
  });
  file_.bytes->give_back_pages();
}

DwarfHandle::DwarfHandle(const DwarfData& data, const DwarfData* supplement, const Units* units)
    : headers_(empty_file(data.file_.bytes->bytes())) {
  static std::once_flag started;
  std::call_once(started, elf_version, EV_CURRENT);
  elf_.reset(elf_memory(headers_.data(), headers_.size()));
  for (size_t i = 0; i < data.parts_.size(); ++i) {
    Elf_Data* contents = elf_getdata(elf_getscn(elf_.get(), i + 2), nullptr);
    if (contents == nullptr) throw Failure("{}", elf_errmsg(-1));
    Region bytes = data.parts_[i].bytes;
    if (units != nullptr && needed_sections[i] == "info") bytes = region_of(units->entries);
    if (units != nullptr && needed_sections[i] == "abbrev") bytes = region_of(units->abbreviations);
    contents->d_buf = const_cast<uint8_t*>(bytes.data);
    contents->d_size = bytes.size;
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) throw Failure("{}", dwarf_errmsg(-1));
  dwarf_new_oom_handler(get(), run_out_of_memory);
  if (supplement == nullptr) return;
  supplement_ = std::make_unique<DwarfHandle>(*supplement, nullptr);
  dwarf_setalt(get(), supplement_->get());
}

const char* text_of(Dwarf_Die& entry, unsigned attribute) {
  Dwarf_Attribute found;
  return dwarf_formstring(dwarf_attr(&entry, attribute, &found));
}

}  // namespace unspool::binary
