#include "library/live_code.h"

#include <new>

#include "library/anonymous_trampoline.h"
#include "library/kernel_mappings.h"
#include "library/system.h"
#include "unwind/arch/architectures.h"
#include "unwind/tables/find_row.h"
#include "unwind/tables/sframe.h"

namespace unspool::library {

alignas(64) constinit RuleCache rule_cache;
alignas(64) constinit UnloadableModules unloadable_modules;

namespace {

constinit PermanentModules permanent_modules;
constinit AnonymousTrampoline anonymous_trampoline;

// Executable memory that is no ELF image. It is never read, so a range that has gone stale does no harm.
class GeneratedCode {
 public:
  bool contains(uint64_t address) const {
    for (const std::atomic<uint64_t>& entry : ranges_) {
      const uint64_t range = entry.load(std::memory_order_relaxed);
      if (address / page_size - (range >> size_bits) < (range & size_mask)) return true;
    }
    return false;
  }

  void add(const KernelMapping& mapping) {
    const uint64_t range =
        mapping.start / page_size << size_bits | ((mapping.end - mapping.start) / page_size & size_mask);
    ranges_[next_.fetch_add(1, std::memory_order_relaxed) % capacity].store(range, std::memory_order_relaxed);
  }

 private:
  static constexpr unsigned capacity = 64;
  static constexpr unsigned size_bits = 20;
  static constexpr uint64_t size_mask = (1 << size_bits) - 1;

  std::atomic<unsigned> next_ = 0;
  std::atomic<uint64_t> ranges_[capacity] = {};  // the first page and the number of pages
};

constinit GeneratedCode generated_code;

// Its header is read anew each time, which spares every module the room for it.
[[gnu::noinline]] TableLookup search_sframe(const ElfImage& image, uint64_t address, Row& row, TableError dwarf_error) {
  SframeTable table;
  if (table.parse(image.find_segment(sframe_segment)) != SframeTable::Error::none ||
      table.machine() != HostArch::elf_machine) {
    return {dwarf_error};
  }
  SframeFunction function;
  TableError error = table.find_function(address, function);
  if (error == TableError::none) error = table.find_row(function, address, row);
  return error == TableError::not_covered ? TableLookup{dwarf_error} : TableLookup{error, Method::sframe};
}

}  // namespace

bool LiveCode::confirm(uint64_t address) {
  LoadedRange range;
  if (!find_loaded_range(address, range) || !unloadable_modules.is_registered(range)) return false;
  confirmed_ = range;
  return true;
}

bool LiveCode::is_generated(uint64_t address) { return generated_code.contains(address); }

CodeSite LiveCode::locate_outside_modules(uint64_t address) {
  if (anonymous_trampoline.contains(address)) return {true, anonymous_trampoline.instructions()};
  return {.executable = is_generated(address)};
}

bool LiveCode::is_anonymous_trampoline(uint64_t address) { return anonymous_trampoline.contains(address); }

[[gnu::noinline]] void LiveCode::find_tables() {
  if (const Module* kept = lifetime_ == Lifetime::permanent ? permanent_modules.add(workspace_->module) : nullptr) {
    module_ = kept;
    return;
  }
  scratch_has_tables_ = true;
  workspace_->module.find_tables();
}

TableLookup LiveCode::search_tables(uint64_t address, Row& row) const {
  const FrameTable& table = module_->eh_frame;
  Fde& fde = workspace_->fde;
  TableError error = table.find_fde(address, fde);
  if (error == TableError::bad_index) [[unlikely]]
    error = table.find_fde_by_pass(address, 0, fde);
  if (error == TableError::none) error = unspool::find_row(table.section, fde, address, row);
  if (error == TableError::none) [[likely]]
    return {error};
  return search_sframe(module_->image, address, row, error);
}

bool LiveCode::discover(uint64_t address) {
  module_ = permanent_modules.find(address);
  lifetime_ = Lifetime::permanent;
  if (module_ != nullptr) [[likely]]
    return true;
  if (anonymous_trampoline.contains(address)) return false;
  return has_workspace() && (discover_library(address) || discover_mapping(address));
}

[[gnu::noinline]] bool LiveCode::discover_library(uint64_t address) {
  ElfImage& image = (new (&workspace_->module) Module)->image;
  LoadedRange range;
  const bool is_library = find_loaded_range(address, range);
  const bool registered = is_library && unloadable_modules.is_registered(range);
  if (!registered && find_permanent_image(address, image)) return use_scratch(address, Lifetime::permanent);
  if (!is_library || !(registered ? view_image(range.start, image) : probe_image(range.start, image))) return false;
  if (!use_scratch(address, Lifetime::unknown)) return false;
  if (registered || unloadable_modules.register_module(range, image, rule_cache)) lifetime_ = Lifetime::registered;
  return true;
}

// The kernel also knows what the loader does not: generated code, a library that is still being relocated, and those
// that dlopen() loaded under glibc before 2.35. Asking it is slow, so an image's data is ruled out first.
[[gnu::noinline]] bool LiveCode::discover_mapping(uint64_t address) {
  ElfImage& image = workspace_->module.image;
  KernelMapping mapping;
  if (anonymous_trampoline.discover(address) || !image.load_at(address).empty() || generated_code.contains(address) ||
      !is_readable(address) || !find_executable_mapping(address, mapping)) {
    return false;
  }
  if (probe_image(mapping.file_start, image) && use_scratch(address, Lifetime::unknown)) return true;
  generated_code.add(mapping);
  return false;
}

bool LiveCode::use_scratch(uint64_t address, Lifetime lifetime) {
  if (workspace_->module.image.code_at(address).empty()) return false;
  workspace_->module.measure();
  scratch_has_tables_ = false;
  module_ = &workspace_->module;
  lifetime_ = lifetime;
  return true;
}

}  // namespace unspool::library
