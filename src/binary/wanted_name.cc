#include "binary/wanted_name.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "binary/demangle.h"

namespace unspool::binary {
namespace {

constexpr size_t none = std::string_view::npos;

// Drops the last pair of brackets and what follows it.
std::string_view without_last(std::string_view name, char opening, char closing) {
  int depth = 0;
  for (size_t i = name.rfind(closing) + 1; i-- > 1;) {
    depth += name[i] == closing ? 1 : (name[i] == opening ? -1 : 0);
    if (depth == 0) return name.substr(0, i);
  }
  return name;
}

std::string_view without_parameters(std::string_view readable) {
  const size_t closing = readable.rfind(')');
  const bool ends_with_them = closing != none && readable.find_first_of(":.", closing) == none;
  return ends_with_them ? without_last(readable, '(', ')') : readable;
}

template <class Test>
bool has_name_that(std::string_view symbol, Test test) {
  const std::string readable = readable_name(symbol);
  const std::array<std::string_view, 4> names = {symbol.substr(0, symbol.find('@', 1)), readable,
                                                 without_parameters(readable), bare_name(readable)};
  return std::ranges::any_of(names, test);
}

}  // namespace

std::string_view bare_name(std::string_view readable) {
  std::string_view name = without_parameters(readable);
  if (name.ends_with('>') && name.find("operator") == none) name = without_last(name, '<', '>');
  while (name.ends_with(']') && name.rfind("[abi:") != none) name = name.substr(0, name.rfind("[abi:"));
  return name;
}

WantedName::WantedName(std::string name) : name_(std::move(name)) {
  std::string_view identifier = bare_name(name_);
  identifier.remove_prefix(identifier.find_last_of(":~ ") + 1);
  const bool is_plain =
      std::ranges::all_of(identifier, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
  // Mangling has abbreviations for operators, and for the constructors of some classes of std.
  if (is_plain && name_.find("operator") == none && !name_.starts_with("std::")) identifier_ = identifier;
}

bool WantedName::is_name_of(std::string_view symbol) const {
  return symbol.find(identifier_) != none &&
         has_name_that(symbol, [&](std::string_view name) { return name == name_; });
}

bool WantedName::is_glob_for(std::string_view symbol) const {
  return has_name_that(
      symbol, [&](std::string_view name) { return fnmatch(name_.c_str(), std::string(name).c_str(), 0) == 0; });
}

}  // namespace unspool::binary
