#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "binary/debug_info.h"
#include "binary/demangle.h"
#include "binary/function_symbols.h"
#include "sources/probes/planner.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/short_names.h"
#include "support/spelling.h"
#include "support/text.h"
#include "target/memory_image.h"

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

bool is_name_of(const Pattern& pattern, std::string_view symbol) {
  if (pattern.name().is_name_of(symbol)) return true;
  if (!pattern.may_be_made_up()) return false;
  const std::string name = binary::readable_name(symbol);
  return pattern.is_printed_for(name) || is_short_for(pattern.name().text(), name);
}

// Without a linkage name, debug data gives only the last part of a name.
enum class Inlined : uint8_t { no, by_last_part, by_whole_name };

Inlined find_inlined(const binary::DwarfHandle& dwarf, const Pattern& pattern) {
  struct Search {
    const Pattern& pattern;
    std::string_view last_part;
    Inlined found = Inlined::no;
  } search = {pattern, unqualified(bare_name(pattern.name().text()))};
  const auto visit = [](Dwarf_Die* function, void* context) -> int {
    auto& [wanted, last_part, found] = *static_cast<Search*>(context);
    const char* own = dwarf_hasattr(function, DW_AT_inline) != 0 ? dwarf_diename(function) : nullptr;
    if (own == nullptr) return DWARF_CB_OK;
    Dwarf_Attribute attribute;
    const char* symbol = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    if (bare_name(own) == last_part || own == last_part) found = Inlined::by_last_part;
    if (!is_name_of(wanted, symbol != nullptr ? symbol : own)) return DWARF_CB_OK;
    found = Inlined::by_whole_name;
    return DWARF_CB_ABORT;
  };
  Dwarf_Die unit;
  for (Dwarf_CU* last = nullptr; dwarf_get_units(dwarf.get(), last, &last, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_getfuncs(&unit, visit, &search, 0) > 0) break;
  }
  return search.found;
}

Inlined find_inlined(const ElfFile& file, const target::Module& module, const Pattern& pattern,
                     binary::FileFinder& finder) {
  if (const binary::go::Pclntab* table = module.binary->go_table();
      table != nullptr && table->has_name(pattern.name().text()))
    return Inlined::by_whole_name;
  if (!file.has_dwarf()) return Inlined::no;
  try {
    const binary::DebugInfo info(file, module.path, module.binary.get(), finder);
    return find_inlined(binary::DwarfHandle(info.data(), info.supplement()), pattern);
  } catch (const Failure&) {
    return Inlined::no;  // only a hint is lost
  }
}

bool is_in_vdso(const Pattern& pattern) {
  const std::shared_ptr<binary::Binary> vdso = target::copy_own_vdso();
  return vdso && std::ranges::any_of(binary::read_function_symbols(*vdso), [&](const binary::FunctionSymbol& symbol) {
           return is_name_of(pattern, symbol.name);
         });
}

// Anyone may read the names. A line is "ADDRESS TYPE NAME", perhaps with a tab and a module.
bool is_in_kernel(const Pattern& pattern) {
  const std::string symbols = read_file("/proc/kallsyms").value_or("");
  for (std::string_view rest = symbols; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ' ');
    if (take_until(line, ' ').find_first_of("tTwW") == 0 && is_name_of(pattern, take_until(line, '\t'))) return true;
  }
  return false;
}

}  // namespace

Diagnosis diagnose(const Pattern& pattern, const target::ModuleStore& store, binary::FileFinder& finder) {
  constexpr size_t most_suggested = 5;
  const std::string_view wanted = unqualified(bare_name(pattern.name().text()));
  std::set<std::pair<size_t, std::string>> near;
  std::set<std::string_view> files;
  const target::Module* inliner = nullptr;
  Inlined inlined = Inlined::no;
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
    if (inlined == Inlined::by_whole_name) continue;
    const Inlined here =
        find_inlined(debug_file ? *debug_file : static_cast<const ElfFile&>(binary), *module, pattern, finder);
    if (here > inlined) inliner = module.get();
    inlined = std::max(inlined, here);
  }
  if (!has_library && !pattern.library().empty()) {
    return {fmt::format("'{}' is in no library that is loaded; there are {}", pattern.text(), fmt::join(files, ", "))};
  }
  if (inliner != nullptr && (inlined == Inlined::by_whole_name || near.empty() || near.begin()->first != 0)) {
    return {fmt::format("'{}' was only ever inlined in {}, so it has no entry to probe; trace a caller, or build it "
                        "with the attribute noinline",
                        pattern.text(), base_name(inliner->path)),
            true};
  }
  std::vector<std::string_view> names;
  for (auto name = near.begin(); name != near.end() && names.size() < most_suggested; ++name)
    names.emplace_back(name->second);
  const std::string suggestion = near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(names, ", "));
  if (pattern.library().empty() && is_in_vdso(pattern))
    return {fmt::format("'{}' is only in the kernel's vDSO, which takes no probe; trace a caller", pattern.text()),
            true};
  if (pattern.library().empty() && is_in_kernel(pattern)) {
    return {fmt::format(
                "'{}' is a function only of the kernel, which trace does not probe; trace the function that makes the "
                "system call, or give LIBRARY:NAME for a library that is still to come{}",
                pattern.text(), suggestion),
            true};
  }
  if (near.empty()) {
    return {
        fmt::format("no function matches '{}'; it may have been inlined or stripped, and then has only its address, as "
                    "in LIBRARY+0x1234",
                    pattern.text())};
  }
  return {fmt::format("no function matches '{}'{}", pattern.text(), suggestion), true};
}

}  // namespace unspool::sources::probes
