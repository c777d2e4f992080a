#include "binary/shared_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "binary/demangle.h"
#include "support/text.h"

namespace unspool::binary {
namespace {

bool is_weak_alias(const FunctionSymbol& symbol) { return symbol.is_weak && !is_mangled(symbol.name); }

// A library's other aliases are reserved names, or have the usual name within them.
bool may_be_own_function(const FunctionSymbol& symbol) {
  return symbol.size != 0 && (is_mangled(symbol.name) || !symbol.name.starts_with('_'));
}

// The suffix by which link-time optimization keeps two local functions apart.
std::string_view lto_suffix(std::string_view symbol) {
  const std::string_view suffixes = symbol.substr(without_clone_suffixes(symbol).size());
  for (const std::string_view marker : {".lto_priv.", ".llvm.", ".__uniq."}) {
    const size_t start = suffixes.find(marker);
    if (start != std::string_view::npos)
      return suffixes.substr(start, suffixes.find('.', start + marker.size()) - start);
  }
  return {};
}

// Equal for a local function and its clones, and empty for a global one.
std::string identity_of(const FunctionSymbol& symbol) {
  if (const std::string_view suffix = lto_suffix(symbol.name); !suffix.empty()) return std::string(suffix);
  return symbol.is_local && !symbol.file.empty() ? fmt::format(" ({})", base_name(symbol.file)) : "";
}

}  // namespace

std::string name_of_folded(std::span<const FunctionSymbol> names) {
  constexpr size_t most_shown = 3;
  constexpr size_t most_compared = 256;
  if (names.size() < 2 || std::ranges::any_of(names, &FunctionSymbol::is_go) ||
      std::ranges::any_of(names, is_weak_alias))
    return "";
  std::set<std::string> distinct;
  for (const FunctionSymbol& symbol : names.first(std::min(names.size(), most_compared))) {
    if (may_be_own_function(symbol)) distinct.insert(readable_name(symbol.name));
  }
  std::vector<std::string> own;
  for (const std::string& name : distinct) {
    const auto is_within = [&](const std::string& other) {
      return other != name && name.find(other) != std::string::npos;
    };
    if (name.find('(') != std::string::npos || std::ranges::none_of(distinct, is_within)) own.push_back(name);
  }
  if (own.size() < 2) return "";
  const size_t shown = std::min(own.size(), most_shown);
  return fmt::format("{}{}", fmt::join(std::span(own).first(shown), " or "), shown < own.size() ? " or others" : "");
}

Namesakes::Namesakes(std::span<const FunctionSymbol> symbols) {
  std::unordered_map<std::string_view, std::vector<const FunctionSymbol*>> by_name;  // only those of local functions
  for (const FunctionSymbol& symbol : symbols) {
    if (symbol.is_local || !lto_suffix(symbol.name).empty()) by_name[without_clone_suffixes(symbol.name)];
  }
  for (const FunctionSymbol& symbol : symbols) {
    const auto entry = by_name.find(without_clone_suffixes(symbol.name));
    if (entry != by_name.end() && !symbol.is_go) entry->second.push_back(&symbol);
  }
  for (const auto& [name, group] : by_name) {
    if (group.size() > 1) add_group(name, group);
  }
}

// Copies of one static function from a header have the same size. A global function's clones are local.
void Namesakes::add_group(std::string_view name, std::span<const FunctionSymbol* const> group) {
  const bool has_global =
      std::ranges::any_of(group, [](const FunctionSymbol* one) { return identity_of(*one).empty(); });
  std::set<std::string> functions;
  std::set<uint64_t> sizes;
  for (const FunctionSymbol* one : group) {
    const bool is_clone = name.size() + lto_suffix(one->name).size() < one->name.size();
    if (is_cold_part(one->name) || (is_clone && has_global && lto_suffix(one->name).empty())) continue;
    functions.insert(identity_of(*one));
    sizes.insert(one->size);
  }
  for (const FunctionSymbol* one : group) {
    std::string own = identity_of(*one);
    const bool differ = sizes.size() > 1 || !lto_suffix(one->name).empty();
    if (functions.size() > 1 && differ && functions.contains(own)) suffixes_[one] = std::move(own);
  }
}

std::string Namesakes::suffix_of(const FunctionSymbol& symbol) const {
  const auto found = suffixes_.find(&symbol);
  return found != suffixes_.end() ? found->second : "";
}

}  // namespace unspool::binary
