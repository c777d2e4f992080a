#include "preload/mapping_records.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>

#include "library/kernel_mappings.h"
#include "library/loader.h"
#include "library/system.h"
#include "preload/ring_writer.h"
#include "preload/short_path.h"

namespace unspool::preload {
namespace {

using library::address_of;
using library::LoadedRange;
using library::page_of;
using library::page_size;
using library::system_call;

struct Code {
  LoadedRange range;
  uint64_t header = 0;  // of its ELF image; 0 for generated code
  uint64_t offset = 0;
  Region build_id;
  bool has_go = false;
};

// Threads may race to fill these. The worst outcome is that something is recorded twice.
struct RecordedMapping {
  std::atomic<uint64_t> fingerprint;  // 0 if the entry is free
  std::atomic<uint64_t> start;
  std::atomic<uint64_t> end;
};

constinit std::array<RecordedMapping, 1024> recorded = {};
constinit std::atomic<size_t> recorded_count = 0;
constinit std::atomic<bool> has_seen_go = false;

std::span<RecordedMapping> entries_in_use() { return {recorded.data(), std::min(recorded.size(), +recorded_count)}; }

bool locate_in_image(uint64_t address, uint64_t header, const ElfImage& image, Code& code) {
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    const uint64_t start = image.bias() + load.p_vaddr;
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0 || address - start >= load.p_filesz) continue;
    code = {{page_of(start), page_of(start + load.p_filesz + page_size - 1)},
            header,
            page_of(load.p_offset),
            image.build_id(),
            image.has_go_build_id()};
    return true;
  }
  return false;
}

// The loader is asked first: that takes no system call, and no descriptor.
Code locate(uint64_t address) {
  Code code;
  ElfImage image;
  if (library::LoadedLibrary loaded; library::find_loaded_library(address, loaded) &&
                                     library::view_image(loaded.range.start, image) &&
                                     locate_in_image(address, loaded.range.start, image, code)) {
    return code;
  }
  library::KernelMapping mapping;
  if (!library::find_executable_mapping(address, mapping)) return {{page_of(address), page_of(address) + page_size}};
  const bool is_in_image =
      library::probe_image(mapping.file_start, image) && locate_in_image(address, mapping.file_start, image, code);
  return is_in_image ? code : Code{{mapping.start, mapping.end}};
}

// Without a build id, an image is known by its first page, which has its layout and its exported names.
uint64_t fingerprint_of(const Code& code) {
  const Region identity =
      code.header != 0 && code.build_id.empty() ? library::memory_at(code.header, page_size) : code.build_id;
  constexpr uint64_t fnv_prime = 0x100000001b3;
  uint64_t hash = (code.range.start * fnv_prime ^ code.range.end) * fnv_prime;
  for (uint64_t i = 0; i < identity.size; ++i) hash = (hash ^ identity.data[i]) * fnv_prime;
  return hash | 1;
}

// Gives the length, or 0. The link is the thread's, because /proc/self shows nothing once the main thread has ended.
uint64_t read_mapped_path(uint64_t start, uint64_t end, char* path) {
  ShortPath link("/proc/");
  link.decimal(own_tid()).text("/map_files/").hex(start).text("-").hex(end);
  return std::max<int64_t>(system_call(SYS_readlinkat, AT_FDCWD, address_of(link.c_str()), address_of(path), PATH_MAX),
                           0);
}

uint64_t find_path(const Code& code, char* path) {
  if (code.header == 0) return 0;
  if (code.header == library::auxiliary_value(AT_SYSINFO_EHDR))
    return std::ranges::copy(std::string_view("[vdso]"), path).out - path;
  if (const uint64_t size = read_mapped_path(code.range.start, code.range.end, path); size != 0) return size;
  library::KernelMapping part;  // the segment has been split, or merged with another
  return library::find_executable_mapping(code.range.start, part) ? read_mapped_path(part.start, part.end, path) : 0;
}

[[gnu::noinline]] bool write_code_record(const Code& code) {
  RecordWriter writer(RecordKind::code);
  if (!writer) return false;
  CodeRecord& record = *writer.payload<CodeRecord>();
  record = {code.range.start, code.range.end, code.offset};
  char* path = writer.payload<char>() + sizeof record;
  const uint64_t path_size = find_path(code, path);
  path[path_size] = '\0';
  if (!code.build_id.empty() && code.build_id.size <= sizeof record.build_id) {
    record.build_id_size = code.build_id.size;
    std::copy_n(code.build_id.data, code.build_id.size, record.build_id);
  } else if (struct stat file = {}; system_call(SYS_newfstatat, AT_FDCWD, address_of(path), address_of(&file)) == 0) {
    record.inode = file.st_ino;
  }
  writer.publish(sizeof record + path_size);
  return true;
}

bool write_mapping_record(const Code& code, uint64_t fingerprint) {
  const auto is_this_code = [&](const RecordedMapping& entry) { return entry.fingerprint == fingerprint; };
  if (std::ranges::any_of(entries_in_use(), is_this_code)) return true;
  if (!write_code_record(code)) return false;
  // The recorder drops what this overlaps, so that must be recorded again if it ever comes back.
  for (RecordedMapping& entry : entries_in_use()) {
    if (entry.start < code.range.end && code.range.start < entry.end) entry.fingerprint = 0;
  }
  RecordedMapping& entry = recorded[recorded_count++ % recorded.size()];
  entry.start = code.range.start;
  entry.end = code.range.end;
  entry.fingerprint = fingerprint;
  return true;
}

}  // namespace

bool has_go_code() { return has_seen_go; }

std::optional<StackCode> record_mappings_of(std::span<const uint64_t> frames) {
  StackCode result;
  std::array<LoadedRange, 8> checked = {};
  size_t checks = 0;
  for (const uint64_t frame : frames) {
    const uint64_t address = frame & address_mask;
    if (std::ranges::any_of(checked, [&](const LoadedRange& range) { return range.contains(address); })) continue;
    const Code code = locate(address);
    if (code.has_go) has_seen_go = true;
    result.has_generated_code |= code.header == 0;
    const uint64_t fingerprint = fingerprint_of(code);
    if (!write_mapping_record(code, fingerprint)) return std::nullopt;
    result.fingerprint += fingerprint;
    checked[checks++ % checked.size()] = code.range;
  }
  return result;
}

void forget_recorded_mappings() {
  for (RecordedMapping& entry : entries_in_use()) entry.fingerprint = 0;
  recorded_count = 0;
}

}  // namespace unspool::preload
