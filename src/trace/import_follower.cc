#include "trace/import_follower.h"

#include <algorithm>
#include <array>

#include "arch/architectures.h"
#include "capture/probe_roles.h"
#include "flow/code_shapes.h"
#include "symbols/plt.h"

namespace unspool::trace {
namespace {

constexpr uint32_t ending_roles = role_exit | role_tail_call;

// Many functions end in one of these. They are so quick, and called so often, that probes in them would add far more
// to a traced call's time than leaving them out takes from it. The same goes for IFUNCs, such as memcpy.
bool is_quick_and_common(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"malloc", "calloc", "realloc", "free", "pthread_mutex_unlock", "pthread_rwlock_unlock", "pthread_spin_unlock",
       "pthread_getspecific", "pthread_self", "__errno_location", "clock_gettime"});
  constexpr auto new_and_delete = std::to_array<std::string_view>({"_Znw", "_Zna", "_Zdl", "_Zda"});
  return std::ranges::count(names, name) > 0 || std::ranges::count(new_and_delete, name.substr(0, 4)) > 0;
}

// The slot through which the instruction jumps, by itself or by way of a PLT stub.
std::optional<uint64_t> slot_of_jump(const ElfImage& image, uint64_t address) {
  Instruction instruction;
  if (!HostArch::decode(image.code_at(address), address, instruction)) return std::nullopt;
  if (instruction.flow == Flow::jump) {
    address = instruction.target;
    const Region code = image.code_at(address);
    if (!flow::is_plt_stub<HostArch>(code, address)) return std::nullopt;
    while (HostArch::decode(code, address, instruction) && instruction.flow == Flow::next)
      address += instruction.length;
  }
  return instruction.flow == Flow::jump_through_slot ? std::optional(instruction.target) : std::nullopt;
}

}  // namespace

ImportFollower::Followed ImportFollower::follow(const ProcessCode& code, const std::vector<Probe>& probes) {
  std::map<Site, uint32_t> sites;
  std::vector<Site> jumps;  // each once; it grows, since a callee may end in such a jump too
  const auto add = [&](const Site& site, uint32_t roles) {
    if (std::ranges::count(jumps, site) > 0) return;
    sites[site] |= roles;
    if ((roles & role_tail_call) != 0) jumps.push_back(site);
  };
  for (const Probe& probe : probes) add({probe.module, probe.address - probe.module->bias}, probe.roles);

  Followed result;
  for (size_t next = 0; next < jumps.size();) {
    const Site jump = jumps[next++];
    const std::string_view callee = callee_at(jump);
    if (callee.empty() || is_quick_and_common(callee)) continue;
    if (!result.callees.contains(callee)) {
      const std::map<Site, uint32_t> exits = exits_of(code, callee);
      if (exits.empty() || sites.size() + exits.size() > probes.size() + most_probes_in_callees) continue;
      for (const auto& [site, roles] : exits) add(site, roles);
      result.callees.insert(callee);
    }
    sites[jump] &= ~ending_roles;
    if (sites[jump] == 0) sites.erase(jump);
  }
  for (const auto& [site, roles] : sites)
    result.probes.push_back({site.first, site.second + site.first->bias, probes.front().function, roles});
  return result;
}

// Empty if the jump is not to an import.
std::string_view ImportFollower::callee_at(const Site& jump) {
  const auto& [module, address] = jump;
  const auto [entry, is_new] = modules_[module->module].callees.try_emplace(address);
  const std::optional<uint64_t> slot = is_new ? slot_of_jump(module->binary().image(), address) : std::nullopt;
  if (slot) entry->second = symbols::import_in_slot(module->binary(), *slot);
  return entry->second;
}

// Empty unless those of every definition are known.
std::map<ImportFollower::Site, uint32_t> ImportFollower::exits_of(const ProcessCode& code, std::string_view name) {
  std::map<Site, uint32_t> all;
  for (const LoadedModule& module : code.modules()) {
    const auto [entry, is_new] = modules_[module.module].exits.try_emplace(name);
    std::optional<Sites>& exits = entry->second;
    if (is_new) exits = find_exits(module, name);
    if (!exits) return {};
    for (const auto& [address, roles] : *exits) {
      if (module.holds(address)) all[{&module, address}] = roles;
    }
  }
  return all;
}

// A module may export several versions of a name.
std::optional<Sites> ImportFollower::find_exits(const LoadedModule& module, std::string_view name) {
  std::optional<SiteFinder>& finder = modules_[module.module].finder;
  Sites exits;
  for (const symbols::Symbol& symbol : process::read_function_symbols(module.binary().image(), SectionTable())) {
    if (symbol.name != name) continue;
    if (symbol.is_indirect) return std::nullopt;
    if (!finder) finder.emplace(module.binary(), SectionTable());
    for (const auto& [address, roles] : finder->find_sites({symbol.start}, Detail::through_tail_calls)) {
      if ((roles & role_exit) != 0) exits[address] |= roles & ending_roles;
    }
  }
  return exits;
}

}  // namespace unspool::trace
