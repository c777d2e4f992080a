#include "symbols/source_locations.h"

#include <dwarf.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "binary/demangle.h"
#include "support/parallel.h"
#include "symbols/dwarf_unit.h"

namespace unspool::symbols {
namespace {

using profile::FunctionId;
using profile::LocationId;
using profile::no_id;

// Of units; a handle that has parsed this much is replaced, which frees its line tables.
constexpr uint64_t bytes_per_handle = 1 << 20;

struct UnitWork {
  uint64_t entry_offset = 0;
  uint64_t size = 0;
  std::vector<SourceQuery*> queries;
};

// By each unit's first entry: Clang writes no .debug_aranges. Where the linker has merged copies of a function, the
// first unit counts.
std::vector<UnitWork> group_by_unit(const binary::DwarfHandle& handle, std::span<SourceQuery> queries,
                                    std::string& fault) {
  std::vector<UnitWork> units;
  std::vector<bool> is_taken(queries.size());
  Dwarf_Off next = 0;
  size_t header_size = 0;
  int status = 0;
  for (Dwarf_Off start = 0;
       (status = dwarf_nextcu(handle.get(), start, &next, &header_size, nullptr, nullptr, nullptr)) == 0;
       start = next) {
    UnitWork work = {start + header_size, next - start};
    Dwarf_Die unit;
    if (dwarf_offdie(handle.get(), work.entry_offset, &unit) == nullptr || dwarf_tag(&unit) == DW_TAG_invalid) {
      fault = "a unit is damaged";
      continue;
    }
    for_each_range(unit, [&](uint64_t first, uint64_t end) {
      size_t index = std::ranges::lower_bound(queries, first, {}, &SourceQuery::address) - queries.begin();
      for (; index < queries.size() && queries[index].address < end; ++index) {
        if (!is_taken[index]) work.queries.push_back(&queries[index]);
        is_taken[index] = true;
      }
    });
    std::ranges::sort(work.queries);
    if (!work.queries.empty()) units.push_back(std::move(work));
  }
  if (status < 0) fault = dwarf_errmsg(-1);
  return units;
}

// Turns the answers of units into rows of the profile. One thread at a time.
class LocationMaker {
 public:
  LocationMaker(profile::ModuleId module, profile::Builder& builder) : module_(module), builder_(builder) {}

  void add(const DwarfUnit& unit, std::span<SourceQuery* const> queries) {
    scopes_ = unit.scopes();
    copies_.assign(scopes_.size(), {});
    files_.clear();
    for (size_t i = 0; i < queries.size(); ++i) {
      const auto& [scope, line] = unit.answers()[i];
      const FunctionId named = queries[i]->named;
      // Assembly has lines, but often no entry for its function.
      const Copy copy = scope != no_id ? copy_of(scope, named) : Copy{named, no_id};
      if (copy.function != no_id && (scope != no_id || line.file != nullptr))
        queries[i]->location = location_in(copy, line);
    }
  }

 private:
  struct Copy {
    FunctionId function = no_id;
    LocationId inlined_at = no_id;
    FunctionId named = no_id;  // that it was made for
  };

  Copy copy_of(uint32_t id, FunctionId named) {
    if (copies_[id].function != no_id && copies_[id].named == named) return copies_[id];
    const Scope& scope = scopes_[id];
    const bool is_inlined = scope.caller != no_id;
    const LocationId call = is_inlined ? location_in(copy_of(scope.caller, named), scope.call) : no_id;
    const std::string& own_name = scope.full_name.empty() ? name_of(scope.symbol) : scope.full_name;
    const std::string& name = is_inlined || named == no_id ? own_name : builder_.profile().functions[named].name;
    const FunctionId function =
        builder_.function({module_, name, scope.symbol, file_of(scope.declaration), scope.declaration.line});
    return copies_[id] = {function, call, named};
  }

  LocationId location_in(const Copy& copy, const SourceLine& line) {
    return builder_.location({copy.function, file_of(line), line.line, line.discriminator, copy.inlined_at});
  }

  profile::FileId file_of(const SourceLine& line) {
    if (line.file == nullptr) return no_id;
    const auto [entry, is_new] = files_.try_emplace(line.file);
    if (is_new) entry->second = builder_.file(*line.file);
    return entry->second;
  }

  const std::string& name_of(const char* symbol) {
    const auto [entry, is_new] = names_.try_emplace(symbol);
    if (is_new) entry->second = binary::readable_name(symbol);
    return entry->second;
  }

  profile::ModuleId module_;
  profile::Builder& builder_;
  std::unordered_map<std::string, std::string> names_;  // demangling is slow
  std::span<const Scope> scopes_;                       // this and the rest are of the current unit
  std::vector<Copy> copies_;
  std::unordered_map<const std::string*, profile::FileId> files_;
};

}  // namespace

std::string find_source_locations(const binary::DebugInfo& info, profile::ModuleId module,
                                  std::span<SourceQuery> queries, profile::Builder& builder,
                                  SourceChecksums* checksums) {
  std::string fault;
  const std::vector<UnitWork> units =
      group_by_unit(binary::DwarfHandle(info.data(), info.supplement()), queries, fault);
  LocationMaker maker(module, builder);
  std::mutex mutex;  // for the maker, the checksums and the fault
  run_in_parallel(units.size(), [&](Tasks& tasks) {
    std::optional<binary::DwarfHandle> handle;
    uint64_t parsed_bytes = 0;
    while (const std::optional<size_t> index = tasks.take()) {
      const UnitWork& work = units[*index];
      if (!handle) handle.emplace(info.data(), info.supplement());
      Dwarf_Die entry;
      if (dwarf_offdie(handle->get(), work.entry_offset, &entry) == nullptr) continue;
      std::vector<uint64_t> addresses(work.queries.size());
      std::ranges::transform(work.queries, addresses.begin(), &SourceQuery::address);
      DwarfUnit unit(info, entry, addresses);
      {
        const std::lock_guard lock(mutex);
        maker.add(unit, work.queries);
        if (checksums != nullptr) unit.add_checksums(info.data(), entry, *checksums);
        if (fault.empty()) fault = unit.fault();
      }
      parsed_bytes += unit.is_split() ? bytes_per_handle / 8 : work.size;  // a skeleton is tiny, but not its lines
      if (parsed_bytes < bytes_per_handle) continue;
      parsed_bytes = 0;
      handle.reset();
    }
  });
  return fault;
}

}  // namespace unspool::symbols
