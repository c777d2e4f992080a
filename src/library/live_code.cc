#include "library/live_code.h"

#include <new>

#include "library/anonymous_trampoline.h"
#include "library/generated_code.h"
#include "library/kernel_mappings.h"
#include "library/registered_tables.h"
#include "library/system.h"
#include "library/unloadable_modules.h"
#include "unwind/arch/architectures.h"
#include "unwind/row_forms.h"
#include "unwind/tables/find_row.h"
#include "unwind/tables/sframe.h"

namespace unspool::library {

constinit CodeCaches code_caches;

namespace {

constinit PermanentModules permanent_modules;
constinit UnloadableModules unloadable_modules;
constinit AnonymousTrampoline anonymous_trampoline;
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

// An unloadable rule is read again once its library is confirmed: until another thread had registered that, the cache
// may have held its predecessor's.
//
// Nothing tells when generated code goes, so its rule is never cached. With no table it is always the frame pointer's,
// and each walk makes sure that no library has taken the page.
[[gnu::noinline]] PackedRule LiveCode::ask_loader(uint64_t pc, bool interrupted, bool has_rule) {
  const uint64_t address = interrupted ? pc : pc - 1;
  const bool is_same_page = generated_page_ != 0 && page_of(address) == generated_page_;
  const bool may_be_generated = HostArch::has_frame_record_at_top && !interrupted &&
                                (is_same_page || (generated_code.contains(address) && loader_finds_libraries()));
  if (!has_rule && !may_be_generated) return {};
  if (LoadedLibrary library; !is_same_page && find_loaded_library(address, library)) {
    if (!has_rule || !unloadable_modules.is_registered(library)) return {};
    confirmed_ = {library.range.start + 1, library.range.end - library.range.start};
    return code_caches.rules.find(pc, interrupted);
  }
  if (!may_be_generated || is_registered_code(address) || anonymous_trampoline.contains(address)) return {};
  generated_page_ = page_of(address);
  return pack<HostArch>(frame_record_row<HostArch>, Method::frame_pointer);
}

CodeSite LiveCode::locate_outside_modules(uint64_t address) {
  if (anonymous_trampoline.contains(address)) return {true, anonymous_trampoline.instructions()};
  return {.executable = generated_code.contains(address) || is_registered_code(address)};
}

LiveCode::Lifetime LiveCode::lifetime_outside_modules(uint64_t address) {
  return anonymous_trampoline.contains(address) || is_registered_code(address) ? Lifetime::permanent
                                                                               : Lifetime::unknown;
}

[[gnu::noinline]] void LiveCode::find_tables() {
  if (const Module* kept = lifetime_ == Lifetime::permanent ? permanent_modules.add(workspace_->module) : nullptr) {
    module_ = kept;
    return;
  }
  scratch_has_tables_ = true;
  workspace_->module.find_tables();
}

[[gnu::always_inline]] inline TableError LiveCode::find_fde(uint64_t address) const {
  const TableError error = module_->eh_frame.find_fde(address, workspace_->fde);
  return error != TableError::bad_index ? error : module_->eh_frame.find_fde_by_pass(address, 0, workspace_->fde);
}

TableLookup LiveCode::search_tables(uint64_t address, Row& row) const {
  TableError error = find_fde(address);
  if (error == TableError::none) error = unspool::find_row(module_->eh_frame.section, workspace_->fde, address, row);
  if (error == TableError::none) [[likely]]
    return {error};
  return search_sframe(module_->image, address, row, error);
}

TableLookup LiveCode::search_registered_tables(uint64_t address, Row& row) const {
  FrameSection section;
  const TableError error = find_registered_fde(address, section, workspace_->fde);
  return {error == TableError::none ? unspool::find_row(section, workspace_->fde, address, row) : error};
}

LiveCode::Function LiveCode::function_at(uint64_t address) {
  if (!has_workspace()) return {};
  const Fde& fde = workspace_->fde;
  if (FrameSection section; !select(address)) {
    const bool is_found = find_registered_fde(address, section, workspace_->fde) == TableError::none;
    return is_found ? Function{fde.start, section.lsda(fde)} : Function{};
  }
  if (module_ == &workspace_->module && !scratch_has_tables_) find_tables();
  return find_fde(address) == TableError::none ? Function{fde.start, module_->eh_frame.section.lsda(fde)} : Function{};
}

bool LiveCode::discover(uint64_t address) {
  module_ = permanent_modules.find(address);
  lifetime_ = Lifetime::permanent;
  if (module_ != nullptr) [[likely]]
    return true;
  if (anonymous_trampoline.contains(address) || is_registered_code(address)) return false;
  return has_workspace() && (discover_library(address) || discover_mapping(address));
}

[[gnu::noinline]] bool LiveCode::discover_library(uint64_t address) {
  ElfImage& image = (new (&workspace_->module) Module)->image;
  LoadedLibrary library;
  const bool is_library = find_loaded_library(address, library);
  const bool registered = is_library && unloadable_modules.is_registered(library);
  if (!registered && find_permanent_image(address, image)) return use_scratch(address, Lifetime::permanent);
  const uint64_t header = library.range.start;
  if (!is_library || !(registered ? view_image(header, image) : probe_image(header, image))) return false;
  if (!use_scratch(address, Lifetime::unknown)) return false;
  if (!registered) generated_code.erase(header, library.range.end);
  if (registered || unloadable_modules.register_module(library, image)) lifetime_ = Lifetime::unloadable;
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
