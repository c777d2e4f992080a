#include "target/memory_image.h"

#include <sys/auxv.h>

#include <algorithm>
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

  std::vector<uint8_t> bytes;
  for (const MappingInfo& part : parts) {
    const uint64_t size = part.end - part.start;
    bytes.resize(std::max(bytes.size(), part.offset + size));
    LiveMemory(pid).read(part.start, {bytes.data() + part.offset, size});  // fails for the gaps, which are not needed
  }

  ElfImage image;
  if (ElfImage::from_file({bytes.data(), bytes.size(), 0}, image) != ElfError::none) return {};
  std::memset(bytes.data() + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr first = image.segment(i);
    if (first.p_type != PT_LOAD) continue;
    undo_relocation(bytes, image, parts[0].start - (first.p_vaddr - first.p_offset));
    break;
  }
  return binary::Binary::of(std::make_shared<FileBytes>(std::move(bytes)), {nullptr, mapping.path});
}

}  // namespace unspool::target
