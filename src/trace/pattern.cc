#include "trace/pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "support/failure.h"
#include "support/text.h"
#include "symbols/demangle.h"

namespace unspool::trace {
namespace {

constexpr size_t none = std::string_view::npos;

std::optional<uint64_t> parse_address(std::string_view text) {
  uint64_t address = 0;
  if (!text.starts_with("0x")) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), address, 16);
  return end == text.end() && error == std::errc() ? std::optional(address) : std::nullopt;
}

// A colon on its own, before any bracket.
size_t end_of_library(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon != none && text.substr(colon, 2) != "::" && text.substr(0, colon).find("[abi") == none) return colon;
  const size_t plus = text.rfind('+');
  return plus != none && parse_address(text.substr(plus + 1)) ? plus : none;
}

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
  const std::string readable = symbols::readable_name(symbol);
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

Pattern::Pattern(std::string text) : text_(std::move(text)), name_(text_) {
  if (const size_t end = end_of_library(text_); end != none) {
    library_ = text_.substr(0, end);
    name_ = text_.substr(end + 1);
  }
  if (name_.empty())
    throw Failure("'{}' names no function; give NAME, a glob, LIBRARY:NAME or LIBRARY:0xADDRESS", text_);
  address_ = parse_address(name_);
  std::string_view identifier = bare_name(name_);
  identifier.remove_prefix(identifier.find_last_of(":~ ") + 1);
  const bool is_plain =
      std::ranges::all_of(identifier, [](char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
  // Mangling has abbreviations for operators, and for the constructors of some classes of std.
  if (is_plain && name_.find("operator") == none && !name_.starts_with("std::")) identifier_ = identifier;
}

bool Pattern::looks_in(const std::string& path, bool is_program) const {
  if (library_.empty()) return !address_ || is_program;
  const std::string file(base_name(path));
  const auto is_stem = [&](const std::string& stem) {
    return file.starts_with(stem + ".") || file.starts_with(stem + "-");
  };
  const std::string wanted(library_.starts_with('/') ? library_ : base_name(library_));
  return path == wanted || is_stem(wanted) || is_stem("lib" + wanted) || fnmatch(wanted.c_str(), file.c_str(), 0) == 0;
}

bool Pattern::is_name_of(std::string_view symbol) const {
  return symbol.find(identifier_) != none &&
         has_name_that(symbol, [&](std::string_view name) { return name == name_; });
}

bool Pattern::is_glob_for(std::string_view symbol) const {
  return has_name_that(
      symbol, [&](std::string_view name) { return fnmatch(name_.c_str(), std::string(name).c_str(), 0) == 0; });
}

}  // namespace unspool::trace
