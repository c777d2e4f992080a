#include "report/text/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "support/short_names.h"
#include "support/text.h"

namespace unspool::report {
namespace {

constexpr size_t usual_columns = 80;
constexpr size_t fewest_columns = 40;

std::string_view environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

// The columns that a character takes, charged to its first byte. From U+3000 on, most take two.
size_t columns_of_byte(char letter) {
  const auto byte = static_cast<uint8_t>(letter);
  if ((byte & 0xc0) == 0x80) return 0;
  return byte >= 0xe3 ? 2 : 1;
}

}  // namespace

Terminal::Terminal(std::FILE* stream) {
  if (isatty(fileno(stream)) == 0) return;
  winsize size = {};
  const bool known = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  columns_ = known ? std::max<size_t>(size.ws_col, fewest_columns) : usual_columns;
  coloured_ = environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

std::string Terminal::paint(Style style, std::string_view text) const {
  constexpr std::array codes = {1, 2, 32, 33, 31};
  return coloured_ ? fmt::format("\033[{}m{}\033[0m", codes.at(static_cast<size_t>(style)), text) : std::string(text);
}

size_t columns_of(std::string_view text) {
  size_t columns = 0;
  for (const char letter : text) columns += columns_of_byte(letter);
  return columns;
}

std::string cut_to(std::string_view text, size_t columns) {
  if (columns_of(text) <= columns) return std::string(text);
  size_t length = 0;
  for (size_t used = ellipsis.size(); length < text.size(); ++length) {
    used += columns_of_byte(text[length]);
    if (used > columns) break;
  }
  return std::string(text.substr(0, length)).append(ellipsis);
}

std::vector<std::string> wrap_to(std::string_view text, size_t columns) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view word = take_until(text, ' ');
    if (lines.empty() || columns_of(lines.back()) + 1 + columns_of(word) > columns) {
      lines.emplace_back(word);
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

std::string shorten_name(std::string_view name, size_t columns) {
  // An address is of no use without its last digits.
  if (name.rfind("+0x") != std::string_view::npos && columns_of(name) > columns) {
    while (name.rfind("+0x") > 0 && (columns_of(name) + ellipsis.size() > columns || columns_of_byte(name[0]) == 0))
      name.remove_prefix(1);
    return cut_to(std::string(ellipsis).append(name), columns);
  }
  std::string shortened(name);
  for (int kept = most_kept_brackets; kept >= 0 && columns_of(shortened) > columns; --kept)
    shortened = elide_brackets(name, kept);
  std::string_view rest = shortened;
  size_t width = columns_of(shortened);
  for (size_t end = 0; width > columns && (end = rest.find("::", 1)) != std::string_view::npos;) {
    if (rest.substr(end).starts_with("::<")) break;  // as in Rust's name::<T>
    width = width - columns_of(rest.substr(0, end)) + (rest.size() == shortened.size() ? ellipsis.size() : 0);
    rest.remove_prefix(end);
  }
  return cut_to(rest.size() < shortened.size() ? std::string(ellipsis).append(rest) : shortened, columns);
}

}  // namespace unspool::report
