#include "harness/folded.h"

#include <charconv>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace unspool::test {
namespace {

FoldedStack parse_line(const std::string& line) {
  FoldedStack stack;
  const size_t space = line.rfind(' ');
  const char* end = line.data() + line.size();
  if (space == std::string::npos || space == 0 || std::from_chars(&line[space + 1], end, stack.count).ptr != end ||
      stack.count == 0) {
    throw std::runtime_error("not a folded stack: " + line);
  }
  const std::vector<std::string> fields = split(line.substr(0, space), ';');
  auto field = fields.begin();
  stack.comm = *field++;
  constexpr std::string_view mark = "[incomplete: ";
  if (field != fields.end() && field->starts_with(mark) && field->ends_with(']')) {
    stack.incomplete = field->substr(mark.size(), field->size() - mark.size() - 1);
    ++field;
  }
  stack.frames.assign(field, fields.end());
  return stack;
}

}  // namespace

std::vector<FoldedStack> parse_folded(const std::string& text) {
  std::vector<FoldedStack> stacks;
  for (const std::string& line : split(text, '\n')) stacks.push_back(parse_line(line));
  return stacks;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

}  // namespace unspool::test
