#include <dwarf.h>
#include <fmt/format.h>

#include <set>

#include "binary/debug_info.h"
#include "binary/demangle.h"
#include "binary/function_symbols.h"
#include "sources/probes/planner.h"
#include "support/failure.h"
#include "support/spelling.h"
#include "support/text.h"

namespace unspool::sources::probes {
namespace {

using binary::bare_name;
using binary::ElfFile;

std::string_view unqualified(std::string_view name) { return name.substr(name.rfind(':') + 1); }

void add_near_names(std::string_view wanted, const std::vector<binary::FunctionSymbol>& functions,
                    std::set<std::pair<size_t, std::string>>& near) {
  const size_t tolerated = max_edit_distance(wanted);
  for (const binary::FunctionSymbol& symbol : functions) {
    const std::string readable = binary::readable_name(symbol.name);
    const std::string_view name = bare_name(readable);
    const std::string_view own = unqualified(name);
    const bool is_similar_in_size = own.size() + tolerated >= wanted.size() && own.size() <= wanted.size() + tolerated;
    const size_t distance = is_similar_in_size ? edit_distance(wanted, own) : SIZE_MAX;
    if (distance <= tolerated) near.emplace(distance, name);
    if (distance > tolerated && wanted.size() >= 5 && own.starts_with(wanted))
      near.emplace(tolerated + own.size(), name);
  }
}

bool has_inlined(const binary::DwarfHandle& dwarf, std::string_view name) {
  const auto visit = [](Dwarf_Die* function, void* wanted) -> int {
    const char* own = dwarf_diename(function);
    const bool is_it = own != nullptr && bare_name(own) == *static_cast<std::string_view*>(wanted) &&
                       dwarf_hasattr(function, DW_AT_inline) != 0;
    return is_it ? DWARF_CB_ABORT : DWARF_CB_OK;
  };
  Dwarf_Die unit;
  for (Dwarf_CU* last = nullptr; dwarf_get_units(dwarf.get(), last, &last, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_getfuncs(&unit, visit, &name, 0) > 0) return true;
  }
  return false;
}

bool has_inlined(const ElfFile& file, const target::Module& module, std::string_view name, binary::FileFinder& finder) {
  if (!file.has_dwarf()) return false;
  try {
    const binary::DebugInfo info(file, module.path, module.binary.get(), finder);
    return has_inlined(binary::DwarfHandle(info.data(), info.supplement()), name);
  } catch (const Failure&) {
    return false;  // only a hint is lost
  }
}

}  // namespace

Diagnosis diagnose(const Pattern& pattern, const target::ModuleStore& store, binary::FileFinder& finder) {
  constexpr size_t most_suggested = 5;
  const std::string_view wanted = unqualified(bare_name(pattern.name().text()));
  std::set<std::pair<size_t, std::string>> near;
  std::set<std::string_view> files;
  const target::Module* inliner = nullptr;
  bool has_library = false;
  for (const std::shared_ptr<const target::Module>& module : store.modules()) {
    if (!module->binary) continue;
    files.insert(base_name(module->path));
    if (!pattern.looks_in(module->path, true)) continue;
    has_library = true;
    const binary::Binary& binary = *module->binary;
    std::vector<binary::FunctionSymbol> functions = binary::read_function_symbols(binary);
    const std::optional<ElfFile> debug_file =
        binary.has_dwarf() ? std::nullopt : finder.find_debug_file(module->path, module->build_id, &binary);
    if (debug_file) binary::add_debug_symbols(debug_file->sections(), functions);
    add_near_names(wanted, functions, near);
    if (inliner == nullptr &&
        has_inlined(debug_file ? *debug_file : static_cast<const ElfFile&>(binary), *module, wanted, finder))
      inliner = module.get();
  }
  if (!has_library && !pattern.library().empty()) {
    return {fmt::format("'{}' is in no library that is loaded; there are {}", pattern.text(), fmt::join(files, ", "))};
  }
  if (inliner != nullptr && (near.empty() || near.begin()->first != 0)) {
    return {fmt::format("'{}' was only ever inlined in {}, so it has no entry to probe; trace a caller, or build it "
                        "with the attribute noinline",
                        pattern.text(), base_name(inliner->path)),
            true};
  }
  if (near.empty()) {
    return {
        fmt::format("no function matches '{}'; it may have been inlined or stripped, and then has only its address, as "
                    "in LIBRARY+0x1234",
                    pattern.text())};
  }
  std::vector<std::string_view> names;
  for (auto name = near.begin(); name != near.end() && names.size() < most_suggested; ++name)
    names.emplace_back(name->second);
  return {fmt::format("no function matches '{}'; did you mean {}?", pattern.text(), fmt::join(names, ", ")), true};
}

}  // namespace unspool::sources::probes
