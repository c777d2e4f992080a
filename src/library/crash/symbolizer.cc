#include "library/crash/symbolizer.h"

#include <link.h>

#include <cstring>

#include "library/crash/scratch.h"
#include "library/kernel_mappings.h"
#include "library/loader.h"
#include "library/system.h"

namespace unspool::library {
namespace {

[[gnu::noinline]] bool find_image(uint64_t address, ElfImage& image) {
  if (find_permanent_image(address, image)) return true;
  const auto holds_address = [&](uint64_t header) {
    return probe_image(header, image) && !image.load_at(address).empty();
  };
  if (LoadedLibrary library; find_loaded_library(address, library)) return holds_address(library.range.start);
  KernelMapping mapping;
  return find_executable_mapping(address, mapping) && holds_address(mapping.file_start);
}

uint64_t start_of(const ElfImage& image) {
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    if (const Elf64_Phdr load = image.segment(i); load.p_type == PT_LOAD) return image.bias() + load.p_vaddr;
  }
  return 0;
}

bool is_vdso(uint64_t start) { return start == auxiliary_value(AT_SYSINFO_EHDR); }
bool is_main_program(const ElfImage& image) { return image.entry() == auxiliary_value(AT_ENTRY); }

// The address of the path by which the module was loaded, or 0.
uint64_t loaded_path(const ElfImage& image, uint64_t start) {
  if (is_main_program(image)) return auxiliary_value(AT_EXECFN);
  LoadedLibrary library;
  const bool has_record = find_loaded_library(start, library) && is_word_readable(library.link_map);
  return has_record ? word_at(library.link_map + offsetof(link_map, l_name)) : 0;
}

// The loader keeps its paths on the heap, which may be corrupt.
void copy_path(uint64_t path, unspool_symbol& symbol) {
  for (uint64_t i = 0; i < sizeof symbol.module; ++i) {
    if ((i == 0 || (path + i) % page_size == 0) && !is_readable(path + i)) break;
    symbol.module[i] = *reinterpret_cast<const char*>(path + i);
    if (symbol.module[i] == '\0') return;
  }
  symbol.module[0] = '\0';
}

void clear(unspool_symbol& symbol) {
  symbol.offset = symbol.name_offset = symbol.build_id_size = 0;
  symbol.name[0] = symbol.module[0] = '\0';
}

}  // namespace

[[gnu::noinline]] void Symbolizer::describe_module(const ElfImage& image, unspool_symbol& symbol) {
  clear(symbol);
  module_start_ = start_of(image);
  if (const Region id = image.build_id(); !id.empty() && id.size <= sizeof symbol.build_id) {
    symbol.build_id_size = id.size;
    std::memcpy(symbol.build_id, id.data, id.size);
  }
  if (is_vdso(module_start_)) return copy_path(address_of("[vdso]"), symbol);
  inode_ = find_mapped_file(module_start_, symbol.module, sizeof symbol.module);
  if (symbol.module[0] == '\0') copy_path(loaded_path(image, module_start_), symbol);
}

[[gnu::noinline]] bool Symbolizer::name_from_file(const char* path, const Region& build_id, unspool_symbol& symbol) {
  SymbolFile file(path, buffer_);
  const bool is_same = build_id.empty() ? inode_ != 0 && file.inode() == inode_ : file.has_build_id(build_id);
  return is_same && file.find_name(symbol);
}

bool Symbolizer::describe(uint64_t address, unspool_symbol& symbol) {
  if (module_start_ != 0 && address == last_address_) return true;
  last_address_ = address;
  ElfImage image;
  if (!find_image(address, image)) {
    module_start_ = 0;
    clear(symbol);
    return false;
  }
  if (start_of(image) != module_start_) describe_module(image, symbol);
  symbol.offset = address - image.bias();
  symbol.name_offset = 0;
  symbol.name[0] = '\0';
  if (is_vdso(module_start_)) {
    SymbolFile(module_start_, buffer_).find_name(symbol);
  } else if (const Region id = image.build_id(); !name_from_file(symbol.module, id, symbol) && is_main_program(image)) {
    name_from_file("/proc/self/exe", id, symbol);  // which outlasts the program's path
  }
  return true;
}

}  // namespace unspool::library

extern "C" int unspool_symbolize(const void* address, unspool_symbol* symbol) {
  using namespace unspool::library;
  if (symbol == nullptr) return EINVAL;
  const ClaimedScratch scratch;
  if (!scratch) return ENOMEM;
  return scratch->symbolizer.describe(address_of(address), *symbol) ? 0 : ENOENT;
}
