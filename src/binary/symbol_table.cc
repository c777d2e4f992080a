#include "binary/symbol_table.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "binary/demangle.h"
#include "binary/wanted_name.h"

namespace unspool::binary {
namespace {

// Less is better: malloc rather than __libc_malloc.
auto preference(const Symbol& symbol) {
  return std::tuple(!symbol.is_go, symbol.size == 0, symbol.is_local, symbol.name.substr(0, 8).find_first_not_of('_'),
                    symbol.name.size(), symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(Binary* binary, std::optional<ElfFile> debug_file)
    : binary_(binary), debug_file_(std::move(debug_file)) {
  if (binary != nullptr) {
    sections_ = binary->sections();
    symbols_ = read_function_symbols(*binary);
  }
  if (debug_file_ && debug_file_->sections().size() != 0) {
    sections_ = debug_file_->sections();
    add_debug_symbols(sections_, symbols_);
  }
  std::ranges::sort(symbols_, [](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start : preference(left) < preference(right);
  });
  for (size_t i = 1; i < symbols_.size(); ++i) {
    const Symbol& before = symbols_[i - 1];
    if (symbols_[i].start == before.start && symbols_[i].name != before.name) aliases_.push_back(symbols_[i]);
  }
  const auto aliases = std::ranges::unique(symbols_, {}, &Symbol::start);
  symbols_.erase(aliases.begin(), aliases.end());
  extents_.reserve(symbols_.size());
  for (uint64_t reach = 0; const Symbol& symbol : symbols_) {
    reach = std::max(reach, symbol.start + std::min(symbol.size, ~symbol.start));
    extents_.push_back({symbol.start, reach});
  }
  const auto is_adas = [](const Symbol& symbol) {
    return symbol.name == "adainit" || symbol.name.starts_with("__gnat_");
  };
  has_ada_ = std::ranges::any_of(symbols_, is_adas);
}

std::vector<uint64_t> SymbolTable::starts_of(std::string_view name) const {
  const WantedName wanted{std::string(name)};
  const auto has_name = [&](const Symbol& symbol) {
    return symbol.name == name || (!is_cold_part(symbol.name) && wanted.is_name_of(symbol.name));
  };
  std::vector<uint64_t> starts;
  for (const std::vector<Symbol>* list : {&symbols_, &aliases_}) {
    for (const Symbol& symbol : *list) {
      if (has_name(symbol) && std::ranges::find(starts, symbol.start) == starts.end()) starts.push_back(symbol.start);
    }
  }
  return starts;
}

std::string SymbolTable::folded_name(uint64_t start) const {
  std::vector<Symbol> names;
  for (const std::vector<Symbol>* list : {&symbols_, &aliases_})
    std::ranges::copy(std::ranges::equal_range(*list, start, {}, &Symbol::start), std::back_inserter(names));
  return name_of_folded(names);
}

std::string SymbolTable::name_of(const Symbol& symbol) const {
  if (symbol.is_go) return std::string(symbol.name);
  if (std::string folded = folded_name(symbol.start); !folded.empty()) return folded;
  std::string name = has_ada_ ? readable_ada_name(symbol.name) : readable_name(symbol.name);
  if (!symbol.is_local && without_clone_suffixes(symbol.name) == symbol.name) return name;
  if (!namesakes_) namesakes_.emplace(symbols_);
  return name + namesakes_->suffix_of(symbol);
}

std::string SymbolTable::name_at(uint64_t address) const {
  const Symbol* symbol = find(address);
  return symbol != nullptr ? name_of(*symbol) : "";
}

const Symbol* SymbolTable::find(uint64_t address) const {
  const size_t after = std::ranges::upper_bound(extents_, address, {}, &Extent::start) - extents_.begin();
  if (after == 0) return nullptr;
  // Labels and inner entry points may stand between a function's symbol and the address.
  constexpr size_t max_inner_symbols = 64;
  for (size_t i = after; i > 0 && after - i < max_inner_symbols && extents_[i - 1].reach > address; --i) {
    if (const Symbol& symbol = symbols_[i - 1]; address - symbol.start < symbol.size) return &symbol;
  }
  const Symbol& nearest = symbols_[after - 1];
  if (nearest.size != 0) return nullptr;
  if (const std::optional<uint64_t> start = binary_ != nullptr ? binary_->function_start(address) : std::nullopt) {
    return *start <= nearest.start ? &nearest : nullptr;
  }
  // With no size and no FDE, it reaches to the end of its section, if the table is one that lists every function.
  if (sections_.find(SHT_SYMTAB).bytes.empty()) return nullptr;
  for (uint64_t i = 0; i < sections_.size(); ++i) {
    const Elf64_Shdr header = sections_.at(i).header;
    const Region extent = {nullptr, header.sh_size, header.sh_addr};
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && extent.contains(address)) {
      return extent.contains(nearest.start) ? &nearest : nullptr;
    }
  }
  return nullptr;
}

}  // namespace unspool::binary
