#include "sources/probes/matches.h"

#include <algorithm>
#include <map>
#include <utility>

#include "binary/demangle.h"
#include "support/short_names.h"

namespace unspool::sources::probes {
namespace {

using binary::Symbol;

// A call through a wrapper of Go's is also one of the function, which may have the same name.
void drop_go_wrappers(const binary::Binary& binary, std::vector<Match>& matches) {
  const auto is_wrapper = [&](const Match& match) {
    return binary.go_table()->find(match.symbol->start).value_or(binary::go::Function()).is_wrapper;
  };
  if (binary.go_table() != nullptr && !std::ranges::all_of(matches, is_wrapper)) std::erase_if(matches, is_wrapper);
}

template <class Test>
std::vector<Match> select(std::span<const Symbol> symbols, Test test) {
  std::map<uint64_t, const Symbol*> by_start;
  for (const Symbol& symbol : symbols) {
    if (binary::is_cold_part(symbol.name) || !test(symbol)) continue;
    const Symbol*& best = by_start[symbol.start];
    if (best == nullptr || std::pair(!symbol.is_go, symbol.name.size()) < std::pair(!best->is_go, best->name.size()))
      best = &symbol;
  }
  std::vector<Match> matches;
  matches.reserve(by_start.size());
  for (const auto& [start, symbol] : by_start) matches.push_back({symbol, binary::readable_name(symbol->name)});
  return matches;
}

// By the names that reports give them. A name with "..." in it may also be whole.
std::vector<Match> select_as_printed(const Pattern& pattern, const binary::SymbolTable& table,
                                     std::span<const Symbol> symbols) {
  std::map<uint64_t, std::string> names;
  for (const Symbol& symbol : symbols) {
    if (!names.contains(symbol.start)) names[symbol.start] = table.name_at(symbol.start);
  }
  // A label within a function has the function's name.
  const auto is_function = [&](const Symbol& symbol) {
    const Symbol* function = table.find(symbol.start);
    return function != nullptr && function->start == symbol.start;
  };
  std::vector<Match> matches = select(symbols, [&](const Symbol& symbol) {
    return pattern.is_printed_for(names[symbol.start]) && is_function(symbol);
  });
  if (matches.empty()) {
    matches = select(symbols, [&](const Symbol& symbol) {
      return is_short_for(pattern.name().text(), names[symbol.start]) && is_function(symbol);
    });
  }
  for (Match& match : matches) match.name = names[match.symbol->start];
  return matches;
}

}  // namespace

// A name with a star in it, such as operator*, is a glob only where nothing has just that name.
std::vector<Match> find_matches(const Pattern& pattern, binary::Binary& binary,
                                const std::optional<binary::ElfFile>& debug_file, std::span<const Symbol> symbols) {
  std::vector<Match> matches =
      select(symbols, [&](const Symbol& symbol) { return pattern.name().is_name_of(symbol.name); });
  if (matches.empty() && pattern.may_be_made_up())
    matches = select_as_printed(pattern, binary::SymbolTable(&binary, debug_file), symbols);
  if (const std::optional<binary::WantedName>& glob = pattern.glob(); matches.empty() && glob)
    matches = select(symbols, [&](const Symbol& symbol) { return glob->is_glob_for(symbol.name); });
  drop_go_wrappers(binary, matches);
  return matches;
}

}  // namespace unspool::sources::probes
