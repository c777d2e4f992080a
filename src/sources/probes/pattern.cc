#include "sources/probes/pattern.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "support/failure.h"
#include "support/short_names.h"
#include "support/text.h"

namespace unspool::sources::probes {
namespace {

constexpr size_t none = std::string_view::npos;

std::optional<uint64_t> parse_address(std::string_view text) {
  uint64_t address = 0;
  if (!text.starts_with("0x")) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), address, 16);
  return end == text.end() && error == std::errc() ? std::optional(address) : std::nullopt;
}

// Before an address, or a colon on its own that is no part of a name, as it is in brackets and in Go's "type:.eq.T".
size_t end_of_library(std::string_view text) {
  if (const size_t plus = text.rfind('+'); plus != none && parse_address(text.substr(plus + 1))) return plus;
  const size_t colon = text.find(':');
  if (colon == none || text.substr(colon, 2) == "::" || text.starts_with("type:.")) return none;
  const std::string_view before = text.substr(0, colon);
  const bool is_in_brackets =
      before.find_first_of("<({") != none || std::ranges::count(before, '[') > std::ranges::count(before, ']');
  return is_in_brackets && !before.starts_with('/') ? none : colon;
}

// Undoes printable().
std::string unescaped(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool is_escape = text.size() >= 4 && text.starts_with("\\x") &&
                           std::from_chars(text.begin() + 2, text.begin() + 4, byte, 16).ptr == text.begin() + 4;
    bytes += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 4 : 1);
  }
  return bytes;
}

// Nothing if each of its stars and brackets belongs to a name, as in operator*(char*), f[abi:cxx11] and main.(*T).f.
std::optional<binary::WantedName> as_glob(std::string_view name) {
  static const RE2 literal(
      R"(operator(?: new| delete)? ?\[\]|operator\*[=(<]|\[abi:|\[\.\.\.\]|\.\(\*\w|[\w>]\*+[,)>& ])", RE2::Latin1);
  static const RE2 special(R"([*[])");
  std::string glob;
  bool has_wildcard = false;
  re2::StringPiece found;
  for (std::string_view rest = name; !rest.empty();) {
    const bool has_literal = literal.Match({rest.data(), rest.size()}, 0, rest.size(), RE2::UNANCHORED, &found, 1);
    const std::string_view before = has_literal ? rest.substr(0, found.data() - rest.data()) : rest;
    std::string escaped(has_literal ? rest.substr(before.size(), found.size()) : "");
    rest.remove_prefix(before.size() + escaped.size());
    has_wildcard |= before.find_first_of("*?[") != none;
    RE2::GlobalReplace(&escaped, special, R"(\\\0)");
    glob.append(before).append(escaped);
  }
  return has_wildcard ? std::optional(binary::WantedName(glob)) : std::nullopt;
}

}  // namespace

// A call through a stub is one of the function that the stub leads to.
Pattern::Pattern(std::string text) : text_(std::move(text)), name_("") {
  std::string name = unescaped(text_);
  if (const size_t end = end_of_library(name); end != none) {
    library_ = name.substr(0, end);
    name.erase(0, end + 1);
  }
  if (constexpr std::string_view stub = "@plt"; name.ends_with(stub)) name.resize(name.size() - stub.size());
  if (name.empty())
    throw Failure("'{}' names no function; give NAME, a glob, LIBRARY:NAME or LIBRARY:0xADDRESS", text_);
  if (library_.starts_with('[') && library_.ends_with(']'))
    throw Failure("'{}' cannot be traced: only code in a file takes a probe; trace a caller", text_);
  if (name.find("+0x") != none && (name.ends_with(ellipsis) || name.ends_with("…")))
    throw Failure("'{}' lacks the end of its address; 'unspool report --format folded' has names in full", text_);
  address_ = parse_address(name);
  glob_ = as_glob(name);
  name_ = binary::WantedName(std::move(name));
}

bool Pattern::may_be_made_up() const {
  const auto has = [&](std::string_view part) { return name_.text().find(part) != none; };
  return std::ranges::any_of(std::array{".", "…", " or ", " (", ": "}, has);
}

// The folded format prints ':' for ';'.
bool Pattern::is_printed_for(std::string_view name) const { return is_printed_as(name, name_.text()); }

bool Pattern::looks_in(const std::string& path, bool is_program) const {
  if (library_.empty()) return !address_ || is_program;
  const std::string file(base_name(path));
  const auto is_stem = [&](const std::string& stem) {
    return file.starts_with(stem + ".") || file.starts_with(stem + "-");
  };
  if (library_.starts_with(ellipsis)) return file.ends_with(library_.substr(ellipsis.size()));
  const std::string wanted(library_.starts_with('/') ? library_ : base_name(library_));
  return path == wanted || file == wanted || is_stem(wanted) || is_stem("lib" + wanted) ||
         fnmatch(wanted.c_str(), file.c_str(), 0) == 0;
}

}  // namespace unspool::sources::probes
