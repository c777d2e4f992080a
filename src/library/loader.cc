#include "library/loader.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>

#include "library/system.h"

namespace unspool::library {

// glibc's _dl_find_object, from 2.35 on. It is declared here so that a build for an older glibc uses it too.
struct FoundObject {
  uint64_t flags;
  uint64_t map_start;
  uint64_t map_end;
  uint64_t link_map;
  std::array<uint64_t, 8> rest;
};
#ifdef __GLIBC__
[[gnu::weak, gnu::visibility("default")]] int find_object(uint64_t address, FoundObject& found) asm("_dl_find_object");
#else
int (*const find_object)(uint64_t address, FoundObject& found) = nullptr;
#endif

namespace {

#ifdef __GLIBC__
constexpr bool loader_unloads = true;
#else
constexpr bool loader_unloads = false;
#endif

uint64_t bias_for_header_at(uint64_t header, const ElfImage& image) {
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    if (load.p_type == PT_LOAD) return header - (load.p_vaddr - load.p_offset);
  }
  return 0;
}

[[gnu::noinline]] bool has_its_segments(const ElfImage& image) {
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    const Region bytes = load.p_type == PT_LOAD ? image.contents(load) : Region{};
    if (!bytes.empty() && !is_readable(bytes.end() - 1)) return false;
  }
  return true;
}

ElfImage program_image() {
  const Region headers = memory_at(auxiliary_value(AT_PHDR), auxiliary_value(AT_PHNUM) * sizeof(Elf64_Phdr));
  const ElfImage unmoved = ElfImage::from_memory(headers, 0, 0);
  // Static programs have no PT_PHDR, but their program headers follow the ELF header.
  uint64_t bias = bias_for_header_at(page_of(headers.address), unmoved);
  for (unsigned i = 0; i < unmoved.segment_count(); ++i) {
    if (unmoved.segment(i).p_type == PT_PHDR) bias = headers.address - unmoved.segment(i).p_vaddr;
  }
  return ElfImage::from_memory(headers, bias, auxiliary_value(AT_ENTRY));
}

// What the loader keeps for debuggers; null in a static program.
const r_debug* loader_state() {
  constinit static std::atomic<uint64_t> address = 0;
  uint64_t state = address.load(std::memory_order_relaxed);
  if (state == 0 && program_image().find_dynamic(DT_DEBUG, state)) address.store(state, std::memory_order_relaxed);
  return reinterpret_cast<const r_debug*>(state);
}

// The loader lists itself among the libraries that the program started with, and appends later ones, so the list up to
// it never changes. Libraries are linked at address 0, which makes the nearest load bias below `address` the candidate.
const link_map* nearest_permanent_library(uint64_t address) {
  const r_debug* state = loader_state();
  if (state == nullptr || state->r_ldbase == 0) return nullptr;  // all libraries of a static program were dlopened
  const link_map* nearest = nullptr;
  for (const link_map* entry = state->r_map; entry != nullptr; entry = entry->l_next) {
    if (!loader_unloads && !is_readable(address_of(entry))) break;  // musl takes back what a failed dlopen() added
    if (entry->l_addr <= address && (nearest == nullptr || entry->l_addr > nearest->l_addr)) nearest = entry;
    if (loader_unloads && entry->l_addr == state->r_ldbase) break;
  }
  return nearest;
}

constexpr uint64_t no_offset = UINT64_MAX;

// glibc counts its loads, and keeps each library's number in a private member of its link_map, l_serial. That is found
// by its values in the list that the program started with. They rise by one from the program's 0, but for a single
// gap: the loader takes a number, and leaves its own member at 0.
[[gnu::noinline]] uint64_t find_serial_offset() {
  constexpr uint64_t largest_link_map = 2048;
  const r_debug* state = loader_state();
  if (state == nullptr || state->r_ldbase == 0) return no_offset;
  for (uint64_t offset = sizeof(link_map); offset < largest_link_map; offset += 8) {
    uint64_t last = 0;
    uint64_t position = 0;
    for (const link_map* entry = state->r_map; entry != nullptr; entry = entry->l_next, ++position) {
      const uint64_t field = address_of(entry) + offset;
      if (page_of(field) != page_of(address_of(entry)) && !is_readable(field)) return no_offset;
      const uint64_t value = word_at(field);
      if (entry->l_addr == state->r_ldbase) {
        if (value == 0 && position > 1 && last == position) return offset;
        break;
      }
      if (position == 0 ? value != 0 : value <= last || value > position + 1) break;
      last = value;
    }
  }
  return no_offset;
}

}  // namespace

[[gnu::noinline]] bool view_image(uint64_t header, ElfImage& image) {
  const Region first_page = memory_at(header, page_size);
  Elf64_Ehdr fields;
  if (ElfImage::check_header(first_page, fields) != ElfError::none) return false;
  const Region headers = first_page.from(header + fields.e_phoff, fields.e_phnum * sizeof(Elf64_Phdr));
  image = ElfImage::from_memory(headers, 0, 0);
  const uint64_t bias = bias_for_header_at(header, image);
  image = ElfImage::from_memory(headers, bias, fields.e_entry + bias);
  return true;
}

bool probe_image(uint64_t header, ElfImage& image) {
  return header % page_size == 0 && is_readable(header) && view_image(header, image) && has_its_segments(image);
}

bool find_permanent_image(uint64_t address, ElfImage& image) {
  image = program_image();
  if (!image.load_at(address).empty()) return true;
  // An image's dynamic section comes after its code, which rules out most addresses without a system call.
  constexpr uint64_t largest_vdso = 64 << 10;
  const link_map* library = nearest_permanent_library(address);
  const uint64_t vdso = auxiliary_value(AT_SYSINFO_EHDR);
  const auto holds_address = [&](uint64_t header) {
    return probe_image(header, image) && !image.load_at(address).empty();
  };
  return (library != nullptr && address < address_of(library->l_ld) && holds_address(library->l_addr)) ||
         (address - vdso < largest_vdso && holds_address(vdso));
}

bool loader_finds_libraries() { return find_object != nullptr; }

bool find_loaded_library(uint64_t address, LoadedLibrary& library) {
  FoundObject found;
  if (find_object == nullptr || find_object(address, found) != 0) return false;
  library = {{found.map_start, found.map_end}, found.link_map};
  // dlclose() unmaps a library before it takes it out of this table.
  const r_debug* state = loader_state();
  const bool unloading =
      state == nullptr || *static_cast<const volatile decltype(state->r_state)*>(&state->r_state) == r_debug::RT_DELETE;
  return library.range.start % page_size == 0 && (!unloading || is_readable(library.range.start));
}

uint64_t load_serial(const LoadedLibrary& library) {
  constinit static std::atomic<uint64_t> known_offset = 0;
  uint64_t offset = known_offset.load(std::memory_order_relaxed);
  if (offset == 0) known_offset.store(offset = find_serial_offset(), std::memory_order_relaxed);
  return offset != no_offset ? word_at(library.link_map + offset) : 0;
}

}  // namespace unspool::library
