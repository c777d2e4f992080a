// Given the file itself, libdw would decompress every section for each thread, refuse zstd, and open whatever
// supplement the file names. So it is given the headers of an empty file, whose sections are then pointed at our bytes.

#include "binary/dwarf_data.h"

#include <array>
#include <mutex>
#include <new>
#include <utility>

#include "support/bytes.h"
#include "support/failure.h"
#include "support/parallel.h"

namespace unspool::binary {
namespace {

// The largest first.
constexpr auto needed_sections = std::to_array<std::string_view>(
    {"info", "str", "line", "abbrev", "ranges", "rnglists", "str_offsets", "addr", "line_str"});

// libdw's own handler exits with 1.
__attribute__((noreturn)) void run_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

DwarfData::DwarfData(ElfFile file, std::string_view suffix) : file_(std::move(file)) {
  for (const std::string_view name : needed_sections) sections_[name];
  run_in_parallel(needed_sections.size(), [&](Tasks& tasks) {
    while (const std::optional<size_t> index = tasks.take()) {
      const std::string_view name = needed_sections[*index];
      const std::string whole_name = std::string(name).append(suffix);
      std::optional<SectionData> data = file_.read_debug_section(whole_name);
      if (!data) throw Failure("{} is damaged, or too large to decompress", file_.debug_section(whole_name).name);
      // libdw hands out pointers to strings without seeing that they end.
      Region& bytes = data->bytes;
      while (name.ends_with("str") && !bytes.empty() && bytes.data[bytes.size - 1] != 0) --bytes.size;
      sections_.at(name) = std::move(*data);
    }
  });
  file_.file().release_pages();
}

std::string make_elf_file(const ElfFile& original, const DebugSections& sections, std::string_view suffix) {
  Elf64_Ehdr header = {};
  original.file().bytes().read(0, header);
  header.e_type = ET_DYN;
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = sizeof header;
  header.e_shnum = static_cast<uint16_t>(sections.size() + 2);
  header.e_shstrndx = header.e_shnum - 1;

  std::string file;
  append_bytes(file, header);
  append_bytes(file, Elf64_Shdr{});
  std::string names(1, '\0');
  uint64_t offset = sizeof header + header.e_shnum * sizeof(Elf64_Shdr);
  for (const auto& [name, bytes] : sections) {
    append_bytes(file, Elf64_Shdr{.sh_name = static_cast<uint32_t>(names.size()),
                                  .sh_type = SHT_PROGBITS,
                                  .sh_offset = offset,
                                  .sh_size = bytes.size()});
    names.append(".debug_").append(name).append(suffix) += '\0';
    offset += bytes.size();
  }
  append_bytes(file, Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = offset, .sh_size = names.size()});
  for (const auto& [name, bytes] : sections) file += bytes;
  return file.append(names);
}

DwarfHandle::DwarfHandle(const DwarfData& data, const DwarfData* supplement, const DebugSections& replacements) {
  static std::once_flag started;
  std::call_once(started, elf_version, EV_CURRENT);
  DebugSections sections = replacements;
  for (const std::string_view name : needed_sections) sections.try_emplace(name, 1, '\0');
  image_ = make_elf_file(data.file(), sections);
  elf_.reset(elf_memory(image_.data(), image_.size()));
  size_t index = 0;
  for (const auto& [name, placeholder] : sections) {
    Elf_Data* contents = elf_getdata(elf_getscn(elf_.get(), ++index), nullptr);
    if (contents == nullptr) throw Failure("{}", elf_errmsg(-1));
    if (replacements.contains(name)) continue;
    contents->d_buf = const_cast<uint8_t*>(data.section(name).data);
    contents->d_size = data.section(name).size;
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
