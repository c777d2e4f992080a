#include "sources/probes/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "binary/demangle.h"
#include "sources/probes/probe_roles.h"
#include "support/failure.h"
#include "support/text.h"
#include "target/memory_image.h"

namespace unspool::sources::probes {

namespace {

// The C library's IFUNCs of these names choose the kernel's own code, which takes no probe.
bool is_served_by_vdso(const std::string& name) {
  const std::shared_ptr<binary::Binary> vdso = target::copy_own_vdso();
  return vdso && (binary::find_export(vdso->image(), "__vdso_" + name) ||
                  binary::find_export(vdso->image(), "__kernel_" + name));
}

// Assembly may use the register of g for something else, and so may the callers of a wrapper.
uint32_t goroutine_role(const binary::Binary& binary, uint64_t address) {
  const std::optional<binary::go::Function> function =
      binary.go_table() != nullptr ? binary.go_table()->find(address) : std::nullopt;
  return function && !function->is_assembly && !function->is_wrapper ? role_in_goroutine : 0;
}

// A compiler drops, splits and reorders the parameters and the result of a clone.
bool hides_values(const binary::Binary& binary, const binary::Symbol* symbol, uint64_t entry) {
  if (binary.go_table() != nullptr && binary.go_table()->find(entry)) return goroutine_role(binary, entry) == 0;
  if (symbol == nullptr) return false;
  const std::string_view suffixes = symbol->name.substr(binary::without_clone_suffixes(symbol->name).size());
  return std::ranges::any_of(std::array{".constprop", ".isra", ".part", ".specialized"},
                             [&](std::string_view marker) { return suffixes.find(marker) != std::string_view::npos; });
}

size_t count_addresses(std::span<const Probe> probes, uint32_t roles = UINT32_MAX) {
  std::set<uint64_t> addresses;
  for (const Probe& probe : probes) {
    if ((probe.roles & roles) != 0) addresses.insert(probe.address);
  }
  return addresses.size();
}

// Return addresses take turns at one probe, or more if there are.
size_t count_needed(std::span<const Probe> probes) {
  return count_addresses(probes) + std::min<size_t>(count_addresses(probes, role_tail_call), 1);
}

struct Choice {
  Detail detail;
  bool leaves_room;  // for the loader's hook where threads are held, and otherwise for a second probe at each entry
};

// Where threads are not held, a return address is probed too late for the first calls, so exits are preferred.
constexpr Choice choices_with_holds[] = {{Detail::exits, true},
                                         {Detail::return_addresses, true},
                                         {Detail::exits, false},
                                         {Detail::return_addresses, false},
                                         {Detail::entries, false}};
constexpr Choice choices_without_holds[] = {
    {Detail::exits, true},    {Detail::returns, true},           {Detail::exits, false},
    {Detail::returns, false}, {Detail::return_addresses, false}, {Detail::entries, false}};

}  // namespace

// No server is asked for debug files: the target waits meanwhile.
Planner::Planner(const std::vector<std::string>& patterns, const std::vector<std::string>& debug_folders,
                 std::string uprobe_advice, bool keeps_values)
    : patterns_(patterns.begin(), patterns.end()),
      uprobe_advice_(std::move(uprobe_advice)),
      keeps_values_(keeps_values),
      files_(debug_folders, [this](const std::string& note) { notes_.insert(note); }) {
  files_.disable_debuginfod();
}

std::vector<Probe> Planner::plan(const ProcessCode& code, Capacity capacity) {
  const std::vector<Probe> hooks = hooks_of(code, capacity);
  std::vector<Probe> probes;
  for (const Choice& choice : capacity.can_hold ? std::span<const Choice>(choices_with_holds)
                                                : std::span<const Choice>(choices_without_holds)) {
    probes = probes_of(code, choice.detail);
    const size_t room = !capacity.can_hold     ? count_addresses(probes, role_entry)
                        : code.may_load_code() ? hooks.size()
                                               : 0;
    if (count_needed(probes) + (choice.leaves_room ? room : 0) > capacity.addresses) continue;
    has_times_ &= choice.detail != Detail::entries;
    if (count_needed(probes) + hooks.size() <= capacity.addresses)
      probes.insert(probes.end(), hooks.begin(), hooks.end());
    return probes;
  }
  throw Failure("these functions have {} entries, and there are only {} hardware breakpoints; name fewer. {}",
                count_addresses(probes), capacity.addresses, uprobe_advice_);
}

// Only uprobes depend on the main thread, and the sampler sees a vfork by itself.
std::vector<Probe> Planner::hooks_of(const ProcessCode& code, Capacity capacity) {
  std::vector<Probe> hooks;
  for (const uint64_t address : loader_sites_of(code, capacity))
    hooks.push_back({code.loader(), address + code.loader()->bias, 0, role_loader});
  if (capacity.addresses != SIZE_MAX) return hooks;
  const auto add = [&](std::string_view name, uint32_t role) {
    for (const LoadedModule& module : code.modules()) {
      const std::optional<uint64_t> address = find_hook(module, name, code.loader() == nullptr);
      if (address && module.holds(*address)) hooks.push_back({&module, *address + module.bias, 0, role});
    }
  };
  if (code.may_end_main_thread_first()) add("pthread_exit", role_thread_exit);
  if (code.may_vfork()) add("vfork", role_vfork);
  return hooks;
}

// A debugger sets its own breakpoint at the loader's hook, and a uprobe there would take its hits. So uprobes are at
// the calls to it instead, unless they are expensive and no debugger has been seen.
std::vector<uint64_t> Planner::loader_sites_of(const ProcessCode& code, Capacity capacity) {
  if (!capacity.can_hold || code.loader() == nullptr) return {};
  if (capacity.addresses != SIZE_MAX) return {code.loader_hook()};
  const bool avoids_hook = !capacity.removes_slowly || has_seen_debugger_;
  has_seen_debugger_ = avoids_hook || code.may_be_debugger();
  if (!avoids_hook) return {code.loader_hook()};
  const auto [calls, is_new] = calls_to_loader_hook_.try_emplace(code.loader()->module);
  if (is_new) calls->second = finder_of(*code.loader()).find_calls_to(code.loader_hook());
  return calls->second.empty() ? std::vector{code.loader_hook()} : calls->second;
}

const SiteFinder& Planner::finder_of(const LoadedModule& module) {
  return finders_.try_emplace(module.module, module.binary(), std::nullopt).first->second;
}

std::optional<uint64_t> Planner::find_hook(const LoadedModule& module, std::string_view name, bool is_static) {
  const auto [entry, is_new] = hooks_.try_emplace({module.module, name});
  if (!is_new) return entry->second;
  binary::Binary& binary = module.binary();
  if (!is_static) return entry->second = binary::find_export(binary.image(), name);
  for (const binary::Symbol& symbol : binary::read_function_symbols(binary)) {
    if (symbol.name == name) entry->second = symbol.start;
  }
  return entry->second;
}

std::optional<Probe> Planner::probe_for_return(const ProcessCode& code, uint64_t address, uint32_t function) {
  for (const LoadedModule& module : code.modules()) {
    if (!module.holds(address - module.bias)) continue;
    if (finder_of(module).is_instruction(address - module.bias))
      return Probe{&module, address, function, role_return | goroutine_role(module.binary(), address - module.bias)};
  }
  return std::nullopt;
}

std::optional<Probe> Planner::probe_for_call(const ProcessCode& code, uint64_t return_address, uint32_t function) {
  for (const LoadedModule& module : code.modules()) {
    if (!module.holds(return_address - module.bias)) continue;
    const std::optional<SiteFinder::Call> call = finder_of(module).find_call_before(return_address - module.bias);
    if (!call) continue;
    if (const auto plan = modules_.find(module.module); plan != modules_.end() && plan->second) {
      const auto entries = plan->second->entries.find(function);
      if (entries != plan->second->entries.end() && entries->second.contains(call->callee)) break;
    }
    return Probe{&module, call->address + module.bias, function,
                 role_call_site | goroutine_role(module.binary(), call->address)};
  }
  return std::nullopt;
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
        const uint32_t manner =
            goroutine_role(module.binary(), address) | (plan->hiding_values.contains(address) ? role_hides_values : 0);
        if (module.holds(address)) probes.push_back({&module, address + module.bias, function, roles | manner});
      }
    }
  }
  return probes;
}

Planner::ModulePlan* Planner::plan_of(const ProcessCode& code, const LoadedModule& module) {
  const auto [entry, is_new] = modules_.try_emplace(module.module);
  std::optional<ModulePlan>& plan = entry->second;
  if (!is_new) return plan ? &*plan : nullptr;
  binary::Binary& binary = module.binary();
  std::vector<binary::Symbol> symbols = binary::read_function_symbols(binary);
  const std::optional<binary::ElfFile> debug_file = files_.find_symbol_file(binary);
  if (debug_file) binary::add_debug_symbols(debug_file->sections(), symbols);
  const auto planned = [&]() -> ModulePlan& { return plan ? *plan : plan.emplace(binary, debug_file); };
  std::set<uint64_t> taken;  // by an earlier pattern, perhaps under another name
  for (const Pattern& pattern : patterns_) {
    if (!pattern.looks_in(module.mapping.path, module.is_program)) continue;
    if (pattern.address()) {
      add_address(pattern, module, planned());
      continue;
    }
    for (const Match& match : find_matches(pattern, binary, debug_file, symbols)) {
      matched_.insert(&pattern);
      if (taken.insert(match.symbol->start).second) add_function(pattern, match, code, module, planned());
    }
  }
  return plan ? &*plan : nullptr;
}

void Planner::add_function(const Pattern& pattern, const Match& match, const ProcessCode& code,
                           const LoadedModule& module, ModulePlan& plan) {
  const binary::Symbol& symbol = *match.symbol;
  const std::string folded = symbol.is_indirect ? "" : plan.finder.symbols().folded_name(symbol.start);
  const std::string name = folded.empty() ? match.name : folded;
  std::set<uint64_t> entries = {symbol.start};
  if (symbol.is_indirect) {
    if (is_served_by_vdso(name)) {
      notes_.insert(fmt::format("{} is not traced: its calls go straight to the kernel's vDSO.", name));
      return;
    }
    entries = plan.finder.find_ifunc_targets(symbol.start);
    const std::optional<uint64_t> chosen = code.ifunc_target_of(module, symbol.start);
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
  if (entries.empty()) return;
  const uint32_t function = function_named(name, pattern);
  // What an IFUNC chooses is called through a pointer, and so as it is declared.
  if (symbol.is_indirect) return plan.entries[function].merge(entries);
  add_entries(function, std::move(entries), module, plan);
}

void Planner::add_entries(uint32_t function, std::set<uint64_t> entries, const LoadedModule& module, ModulePlan& plan) {
  for (const uint64_t entry : entries) {
    const Passing passing = passing_at(entry, module, plan);
    if (passing == Passing::unknown) doubtful_values_.insert(names_[function]);
    if (passing != Passing::changed) continue;
    plan.hiding_values.insert(entry);
    hiding_values_.insert(names_[function]);
  }
  plan.entries[function].merge(entries);
}

Passing Planner::passing_at(uint64_t entry, const LoadedModule& module, ModulePlan& plan) {
  const binary::Symbol* symbol = plan.finder.symbols().find(entry);
  if (hides_values(module.binary(), symbol, entry)) return Passing::changed;
  if (!keeps_values_ || (symbol != nullptr && (!symbol->is_local || symbol->is_go))) return Passing::as_declared;
  if (!plan.passing) plan.passing.emplace(*module.module, files_);
  return plan.passing->passing_at(entry);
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
  const binary::Symbol* symbol = plan.finder.symbols().find(address);
  const std::string name =
      symbol != nullptr ? binary::readable_name(symbol->name) : fmt::format("{}+{:#x}", file, address);
  add_entries(function_named(name, pattern), {address}, module, plan);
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

}  // namespace unspool::sources::probes
