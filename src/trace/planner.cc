#include "trace/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "process/memory_image.h"
#include "support/failure.h"
#include "support/text.h"
#include "symbols/demangle.h"

namespace unspool::trace {

namespace {

// The C library's IFUNCs of these names choose the kernel's own code, which takes no probe.
bool is_served_by_vdso(const std::string& name) {
  const process::Binary vdso(std::make_shared<FileBytes>(process::copy_own_vdso()), "[vdso]");
  return process::find_export(vdso.image(), "__vdso_" + name) || process::find_export(vdso.image(), "__kernel_" + name);
}

}  // namespace

// No server is asked for debug files: the target waits meanwhile.
Planner::Planner(const std::vector<std::string>& patterns, const std::vector<std::string>& debug_folders)
    : patterns_(patterns.begin(), patterns.end()),
      files_(debug_folders, [this](const std::string& note) { notes_.insert(note); }) {
  files_.stay_on_this_machine();
}

std::vector<Probe> Planner::plan(const ProcessCode& code, size_t capacity) {
  std::vector<Probe> probes;
  for (const Detail detail : {Detail::through_tail_calls, Detail::own_code, Detail::entries}) {
    probes = probes_of(code, detail);
    if (count_addresses(probes) > capacity) continue;
    least_detail_ = std::max(least_detail_, detail);
    return detail == Detail::through_tail_calls ? follow_imports(code, probes, capacity) : probes;
  }
  throw Failure(
      "these functions have {} entries, and without privilege there are only {} hardware breakpoints; name fewer, or "
      "run as root",
      count_addresses(probes), capacity);
}

std::vector<Probe> Planner::probes_of(const ProcessCode& code, Detail detail) {
  std::vector<Probe> probes;
  for (const LoadedModule& module : code.modules()) {
    ModulePlan* plan = plan_of(code, module);
    if (plan == nullptr) continue;
    for (const auto& [function, entries] : plan->entries) {
      const auto [sites, is_new] = plan->sites.try_emplace({function, detail});
      if (is_new) sites->second = plan->finder.find_sites(entries, detail);
      for (const auto& [address, roles] : sites->second) {
        if (module.holds(address)) probes.push_back({&module, address + module.bias, function, roles});
      }
    }
  }
  return probes;
}

// It leaves room for the loader's probe, without which whole calls could be missed.
std::vector<Probe> Planner::follow_imports(const ProcessCode& code, const std::vector<Probe>& probes, size_t capacity) {
  std::map<uint32_t, std::vector<Probe>> by_function;
  for (const Probe& probe : probes) by_function[probe.function].push_back(probe);
  std::vector<Probe> all;
  std::set<std::string> notes;
  for (const auto& [function, own] : by_function) {
    const ImportFollower::Followed followed = imports_.follow(code, own);
    all.insert(all.end(), followed.probes.begin(), followed.probes.end());
    for (const std::string_view callee : followed.callees) {
      notes.insert(
          fmt::format("A traced call can end in a jump to {}, so that is probed too, which slows all its calls.",
                      symbols::readable_name(callee)));
    }
  }
  if (count_addresses(all) >= capacity) return probes;
  notes_.merge(notes);
  return all;
}

Planner::ModulePlan* Planner::plan_of(const ProcessCode& code, const LoadedModule& module) {
  const auto [entry, is_new] = modules_.try_emplace(module.module);
  std::optional<ModulePlan>& plan = entry->second;
  if (!is_new) return plan ? &*plan : nullptr;
  process::Binary& binary = module.binary();
  std::vector<symbols::Symbol> symbols = process::read_function_symbols(binary.image(), binary.sections());
  std::optional<symbols::ElfFile> debug_file;
  if (const auto file = symbols::ElfFile::of(binary.shared_file(), module.mapping.path);
      file && !file->has_full_symbols()) {
    debug_file = files_.find_debug_file(file->path, file->build_id, &*file);
    if (!debug_file) debug_file = file->mini_debug_info();
    if (debug_file) process::add_debug_symbols(debug_file->sections, symbols);
  }
  const auto planned = [&]() -> ModulePlan& { return plan ? *plan : plan.emplace(binary, debug_file); };
  std::set<uint64_t> taken;  // by an earlier pattern, perhaps under another name
  for (const Pattern& pattern : patterns_) {
    if (!pattern.looks_in(module.mapping.path, module.is_program)) continue;
    if (pattern.address()) {
      add_address(pattern, module, planned());
      continue;
    }
    for (const auto& [start, symbol] : match_name(pattern, symbols)) {
      matched_.insert(&pattern);
      if (taken.insert(start).second) add_function(pattern, *symbol, code, module, planned());
    }
  }
  return plan ? &*plan : nullptr;
}

void Planner::add_function(const Pattern& pattern, const symbols::Symbol& symbol, const ProcessCode& code,
                           const LoadedModule& module, ModulePlan& plan) {
  const std::string name = symbols::readable_name(symbol.name);
  std::set<uint64_t> entries = {symbol.start};
  if (symbol.is_indirect) {
    if (is_served_by_vdso(name)) {
      notes_.insert(fmt::format("{} is not traced: its calls go straight to the kernel's vDSO.", name));
      return;
    }
    entries = plan.finder.find_choices(symbol.start);
    const std::optional<uint64_t> chosen = code.choice_of(module, symbol.start);
    if (chosen && *chosen != symbol.start && plan.finder.is_entry(*chosen) &&
        (entries.empty() || entries.contains(*chosen))) {
      entries = {*chosen};
    }
    if (entries.empty()) notes_.insert(fmt::format("{} is not traced: what its IFUNC chooses cannot be told.", name));
  }
  for (const auto& [other, others_entries] : plan.entries) {
    if (names_[other] != name &&
        std::erase_if(entries, [&taken = others_entries](uint64_t entry) { return taken.contains(entry); }) > 0) {
      notes_.insert(
          fmt::format("{0} and {1} are the same code here, so the calls of both count as {0}.", names_[other], name));
    }
  }
  if (!entries.empty()) plan.entries[function_named(name, pattern)].merge(entries);
}

// A name with a star in it, such as f(char*), is a glob only where nothing has just that name.
Planner::Matches Planner::match_name(const Pattern& pattern, const std::vector<symbols::Symbol>& symbols) {
  Matches matches;
  for (const auto test : {&symbols::WantedName::is_name_of, &symbols::WantedName::is_glob_for}) {
    for (const symbols::Symbol& symbol : symbols) {
      if (symbols::is_cold_part(symbol.name) || !(pattern.name().*test)(symbol.name)) continue;
      const symbols::Symbol*& best = matches[symbol.start];
      if (best == nullptr || symbol.name.size() < best->name.size()) best = &symbol;
    }
    if (!matches.empty() || !pattern.is_glob()) break;
  }
  return matches;
}

// A probe in the middle of an instruction would corrupt it, so the address must be known to start a function.
void Planner::add_address(const Pattern& pattern, const LoadedModule& module, ModulePlan& plan) {
  const uint64_t given = pattern.address().value();
  const uint64_t address = plan.finder.is_entry(given) ? given : module.binary().code_address(given).value_or(given);
  const std::string_view file = base_name(module.mapping.path);
  if (!plan.finder.is_entry(address)) {
    const uint64_t start = plan.finder.extent_at(address).start;
    throw Failure(
        "no function of {} starts at {:#x}{}", file, given,
        start != 0 && start != address ? fmt::format("; the code there belongs to {}+{:#x}", file, start) : "");
  }
  matched_.insert(&pattern);
  const symbols::Symbol* symbol = plan.finder.symbols().find(address);
  const std::string name =
      symbol != nullptr ? symbols::readable_name(symbol->name) : fmt::format("{}+{:#x}", file, address);
  plan.entries[function_named(name, pattern)].insert(address);
}

uint32_t Planner::function_named(const std::string& name, const Pattern& pattern) {
  const auto id = static_cast<uint32_t>(std::ranges::find(names_, name) - names_.begin());
  if (id == max_traced_functions) {
    throw Failure("'{}' matches too many functions: at most {} can be traced at once; narrow it, as with LIBRARY:NAME",
                  pattern.text(), id);
  }
  if (id == names_.size()) names_.push_back(name);
  return id;
}

std::vector<const Pattern*> Planner::unmatched_patterns() const {
  std::vector<const Pattern*> unmatched;
  for (const Pattern& pattern : patterns_) {
    if (!matched_.contains(&pattern)) unmatched.push_back(&pattern);
  }
  return unmatched;
}

}  // namespace unspool::trace
