#include "target/memory_image.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "target/live_memory.h"
#include "unwind/elf/image.h"

namespace unspool::target {
namespace {

constexpr uint64_t largest_rebuilt_file = 512 << 20;

// glibc's loader turns some of the dynamic section's addresses into run-time ones.
void undo_relocation(std::vector<uint8_t>& bytes, const ElfImage& image, uint64_t bias) {
  const Region dynamic = image.find_segment(PT_DYNAMIC);
  Elf64_Dyn entry;
  for (uint64_t at = dynamic.address; dynamic.read(at, entry); at += sizeof entry) {
    if (!image.load_at(entry.d_un.d_ptr).empty() || image.load_at(entry.d_un.d_ptr - bias).empty()) continue;
    entry.d_un.d_ptr -= bias;
    std::memcpy(bytes.data() + (dynamic.from(at).data - bytes.data()), &entry, sizeof entry);
  }
}

// `header` is where the first segment would have the start of the file.
uint64_t bias_of(const ElfImage& image, uint64_t header) {
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr first = image.segment(i);
    if (first.p_type == PT_LOAD) return header - (first.p_vaddr - first.p_offset);
  }
  return 0;
}

std::shared_ptr<binary::Binary> binary_of_loaded(std::vector<uint8_t> bytes, uint64_t header, const std::string& path) {
  ElfImage image;
  if (ElfImage::from_file({bytes.data(), bytes.size(), 0}, image) != ElfError::none) return {};
  std::memset(bytes.data() + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
  undo_relocation(bytes, image, bias_of(image, header));
  return binary::Binary::of(std::make_shared<FileBytes>(std::move(bytes)), {nullptr, path});
}

}  // namespace

std::shared_ptr<binary::Binary> copy_own_vdso() {
  const auto* start = reinterpret_cast<const uint8_t*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return {};
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  const uint8_t* end = start + header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);  // the section headers come last
  return binary::Binary::of(std::make_shared<FileBytes>(std::vector(start, end)),
                            {nullptr, std::string(binary::vdso_path)});
}

std::shared_ptr<binary::Binary> rebuild_from_memory(pid_t pid, const MappingInfo& mapping) {
  std::vector<MappingInfo> parts = read_mappings(pid);
  const auto wanted = std::ranges::find_if(
      parts, [&](const MappingInfo& part) { return part.start <= mapping.start && mapping.start < part.end; });
  if (wanted == parts.end() || wanted->path != mapping.path) return {};
  std::erase_if(parts, [inode = wanted->inode, &mapping](const MappingInfo& part) {
    return part.inode != inode || part.path != mapping.path ||
           part.offset + (part.end - part.start) > largest_rebuilt_file;
  });

  // Reading a data file's mapping would bring all of its pages into the process.
  std::array<uint8_t, SELFMAG> magic;
  if (parts.empty() || parts[0].offset != 0 ||
      !LiveMemory(pid).read(parts[0].start, magic).matches(parts[0].start, ELFMAG))
    return {};

  std::vector<uint8_t> bytes;
  for (const MappingInfo& part : parts) {
    const uint64_t size = part.end - part.start;
    bytes.resize(std::max(bytes.size(), part.offset + size));
    LiveMemory(pid).read(part.start, {bytes.data() + part.offset, size});  // fails for the gaps, which are not needed
  }
  return binary_of_loaded(std::move(bytes), parts[0].start, mapping.path);
}

std::shared_ptr<binary::Binary> rebuild_from_header(pid_t pid, uint64_t header, uint64_t code, uint64_t& bias) {
  std::array<uint8_t, 4096> first_page;
  ElfImage image;
  if (ElfImage::from_file(LiveMemory(pid).read(header, first_page).moved_to(0), image) != ElfError::none) return {};
  bias = bias_of(image, header);
  std::vector<Elf64_Phdr> loads;
  uint64_t size = 0;
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    if (load.p_type != PT_LOAD) continue;
    size += load.p_filesz;
    if (std::max({load.p_offset, load.p_filesz, size}) > largest_rebuilt_file / 2) return {};
    loads.push_back(load);
  }
  const auto holds_code = [&](const Elf64_Phdr& load) {
    return (load.p_flags & PF_X) != 0 &&
           code + first_page.size() - bias - load.p_vaddr < load.p_filesz + first_page.size();
  };
  if (std::ranges::none_of(loads, holds_code)) return {};
  std::vector<uint8_t> bytes;
  for (const Elf64_Phdr& load : loads) {
    bytes.resize(std::max(bytes.size(), load.p_offset + load.p_filesz));
    LiveMemory(pid).read(load.p_vaddr + bias, {bytes.data() + load.p_offset, load.p_filesz});
  }
  return binary_of_loaded(std::move(bytes), header, read_program_path(pid));
}

}  // namespace unspool::target
