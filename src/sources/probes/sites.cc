#include "sources/probes/sites.h"

#include <algorithm>
#include <unordered_set>

#include "binary/demangle.h"
#include "binary/flow/code_shapes.h"
#include "binary/flow/explorer.h"
#include "sources/probes/probe_roles.h"
#include "unwind/arch/architectures.h"
#include "unwind/row_forms.h"

namespace unspool::sources::probes {

// Visits the paths from a function's entries to every instruction by which its calls can end.
template <class Arch>
class ExitSearch : public flow::PathVisitor<Arch> {
 public:
  ExitSearch(const SiteFinder& finder, const std::set<uint64_t>& entries, bool follows_tail_calls)
      : finder_(finder), image_(finder.binary_.image()), entries_(entries), follows_tail_calls_(follows_tail_calls) {}

  void run() {
    for (const uint64_t entry : entries_) flow::Explorer<Arch, ExitSearch>(image_, *this).explore({.address = entry});
  }

  const Sites& sites() const { return sites_; }
  const std::set<uint64_t>& constants() const { return constants_; }

  bool arrive(const flow::Path<Arch>& path) {
    // Past a call that never returns lies another function.
    const bool runs_on = path.edge == flow::Edge::next || path.edge == flow::Edge::after_call;
    const uint64_t previous = path.recent[path.newest];
    if (runs_on && !extent_at(previous).contains(path.address) &&
        (path.edge != flow::Edge::next || extent_at(previous).end != 0))
      return false;
    if (!runs_on && ends_.contains(previous)) return false;
    return walked_.insert(path.address).second;
  }

  void walked(const flow::Path<Arch>& path, const Instruction& instruction) {
    note_constants(path, instruction);
    if (instruction.flow == Flow::ret) sites_[path.address] |= role_exit;
    if (instruction.flow == Flow::jump_through_slot) end_at_tail_call(path.address);
    if (instruction.flow == Flow::jump || instruction.is_branch()) follow_jump(path, instruction);
  }

  void unresolved_jump(const flow::Path<Arch>& path) {
    Instruction instruction;
    const Region code = image_.code_at(path.address);
    if (Arch::decode(code, path.address, instruction) && instruction.flow == Flow::jump_indirect &&
        path.state.has_initial_sp()) {
      return end_at_tail_call(path.address);
    }
    // Where its cases are is not known, but compiled code can be decoded from its start to its end.
    const flow::AddressRange extent = extent_at(path.address);
    for (uint64_t at = extent.start; at < extent.end && Arch::decode(code, at, instruction); at += instruction.length) {
      if (instruction.flow == Flow::ret) sites_[at] |= role_exit;
    }
  }

  bool can_be_case(uint64_t address) const { return finder_.extent_at(address).end != 0; }

  std::optional<flow::LandingPad> landing_pad(uint64_t call) {
    const flow::FunctionTable::Function* function = finder_.table_->find(call);
    if (function == nullptr) return std::nullopt;
    const auto [entry, is_new] = rows_.try_emplace(function->start);
    if (is_new) finder_.table_->read_rows(*function, entry->second);
    const auto holds_call = [&](const flow::AddressRange& range) { return range.contains(call); };
    const auto site = std::ranges::find_if(entry->second.call_sites, holds_call);
    const auto row = std::ranges::find_if(entry->second.rows, holds_call);
    if (site == entry->second.call_sites.end() || row == entry->second.rows.end()) return std::nullopt;
    return flow::LandingPad{site->landing_pad, row->row.arguments_size};
  }

 private:
  const flow::AddressRange& extent_at(uint64_t address) {
    if (!extent_.contains(address)) extent_ = finder_.extent_at(address);
    return extent_;
  }

  // A probe cannot tell whether a branch will be taken, so a branch ends no call.
  void follow_jump(const flow::Path<Arch>& path, const Instruction& instruction) {
    const uint64_t target = instruction.target;
    const bool is_jump = instruction.flow == Flow::jump;
    if (!path.state.has_initial_sp()) return;
    if (entries_.contains(target)) {
      const flow::AddressRange here = extent_at(path.address);
      if (entries_.contains(here.start) || here.end == 0) {
        sites_[path.address] |= role_continuation;
      } else if (is_jump) {
        end_at_tail_call(path.address);
      }
    } else if (flow::is_plt_stub<Arch>(image_.code_at(target), target)) {
      if (is_jump) end_at_tail_call(path.address);
    } else if (is_jump && !follows_tail_calls_ && !extent_at(path.address).contains(target) &&
               finder_.is_entry(target)) {
      end_at_tail_call(path.address);
    }
  }

  void end_at_tail_call(uint64_t address) {
    sites_[address] |= role_tail_call;
    ends_.insert(address);
  }

  void note_constants(const flow::Path<Arch>& path, const Instruction& instruction) {
    for (const Operation& operation : instruction.effects()) {
      const SymbolicValue base = path.state.value(operation.base);
      if (operation.kind == Operation::Kind::set && base.is_constant()) constants_.insert(base.word + operation.offset);
    }
  }

  const SiteFinder& finder_;
  const ElfImage& image_;
  const std::set<uint64_t>& entries_;
  bool follows_tail_calls_;
  flow::AddressRange extent_;
  std::map<uint64_t, flow::FunctionRows> rows_;
  std::unordered_set<uint64_t> walked_;
  std::unordered_set<uint64_t> ends_;
  std::set<uint64_t> constants_;
  Sites sites_;
};

SiteFinder::SiteFinder(binary::Binary& binary, std::optional<binary::ElfFile> debug_file)
    : binary_(binary),
      symbols_(&binary, std::move(debug_file)),
      table_(flow::read_dwarf_functions(binary.eh_frame().bytes.empty() ? binary.debug_frame() : binary.eh_frame(),
                                        false)) {}

flow::AddressRange SiteFinder::extent_at(uint64_t address) const {
  if (const flow::FunctionTable::Function* function = table_->find(address)) return *function;
  const binary::Symbol* symbol = symbols_.find(address);
  return symbol != nullptr && symbol->size != 0 ? flow::AddressRange{symbol->start, symbol->start + symbol->size}
                                                : flow::AddressRange();
}

bool SiteFinder::is_entry(uint64_t address) const {
  const binary::Symbol* symbol = symbols_.find(address);
  if (symbol != nullptr && symbol->start == address) return !binary::is_cold_part(symbol->name);
  const flow::FunctionTable::Function* function = table_->find(address);
  Row row;
  bool has_no_frame = false;
  if (function == nullptr || function->start != address || !table_->read_first_row(*function, row)) return false;
  visit_architecture(binary_.machine(), [&]<class Arch>(Arch) { has_no_frame = is_entry_row<Arch>(row); });
  return has_no_frame;
}

Sites SiteFinder::find_sites(const std::set<uint64_t>& entries, Detail detail) const {
  ExitSearch<HostArch> search(*this, entries, false);
  if (detail != Detail::entries) search.run();
  Sites sites = search.sites();
  const uint32_t dropped_roles =
      (detail >= Detail::returns ? role_tail_call : 0) | (detail >= Detail::return_addresses ? role_exit : 0);
  uint32_t entry_roles = role_entry;
  for (auto& [address, roles] : sites) {
    if ((roles & dropped_roles) != 0) entry_roles |= role_tail_call;
    roles &= ~dropped_roles;
  }
  std::erase_if(sites, [](const auto& site) { return site.second == 0; });
  for (const uint64_t entry : entries) sites[entry] |= entry_roles;
  return sites;
}

std::vector<uint64_t> SiteFinder::find_calls_to(uint64_t function) const {
  std::vector<uint64_t> calls;
  for (const flow::FunctionTable::Function& caller : table_->functions()) {
    const Region code = binary_.image().code_at(caller.start);
    Instruction instruction;
    for (uint64_t at = caller.start; at < caller.end && HostArch::decode(code, at, instruction);
         at += instruction.length) {
      if ((instruction.flow == Flow::call || instruction.flow == Flow::jump) && instruction.target == function)
        calls.push_back(at);
    }
  }
  return calls;
}

bool SiteFinder::is_instruction(uint64_t address) const {
  const Region code = binary_.image().code_at(address);
  Instruction instruction;
  uint64_t at = extent_at(address).start;
  while (at != 0 && at < address && HostArch::decode(code, at, instruction)) at += instruction.length;
  return at == address;
}

std::optional<SiteFinder::Call> SiteFinder::find_call_before(uint64_t address) const {
  const Region code = binary_.image().code_at(address - 1);
  Instruction instruction;
  for (uint64_t at = extent_at(address - 1).start; at != 0 && at < address && HostArch::decode(code, at, instruction);
       at += instruction.length) {
    if (at + instruction.length != address) continue;
    if (instruction.flow == Flow::call) return Call{at, instruction.target};
    if (instruction.flow == Flow::call_indirect) return Call{at};
  }
  return std::nullopt;
}

std::set<uint64_t> SiteFinder::find_ifunc_targets(uint64_t resolver) const {
  const std::set<uint64_t> entries = {resolver};
  ExitSearch<HostArch> search(*this, entries, true);
  search.run();
  std::set<uint64_t> choices = search.constants();
  std::erase_if(choices, [&](uint64_t address) { return !is_entry(address); });
  return choices;
}

}  // namespace unspool::sources::probes
