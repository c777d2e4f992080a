#include "profile/query/pattern.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "support/failure.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

constexpr uint64_t most_atoms = 2000;
constexpr size_t deepest_nesting = 32;

// Removes the rest of a bracket expression, whose '[' is gone.
void skip_brackets(std::string_view& text) {
  size_t end = text.starts_with('^') ? 2 : 1;  // the first member may be ']'
  for (size_t at = end - 1; at < text.size() && (at < end || text[at] != ']'); ++at) {
    if (text.substr(at).starts_with("[:")) at = std::min(text.find(":]", at), text.size()) + 1;
    end = at + 1;
  }
  text.remove_prefix(std::min(end + 1, text.size()));
}

// Removes the rest of "{m,n}", and returns how many copies it makes at most.
uint64_t take_copies(std::string_view& text) {
  std::string_view bounds = take_until(text, '}');
  const uint64_t least = std::min(take_number(bounds), most_atoms);
  return std::max(least + 1, std::min(take_number(bounds), most_atoms + 1));
}

// regcomp() recurses into groups and makes a copy for each repetition, and regexec() backtracks for back-references,
// all without a limit. Returns why the expression must not reach them, or null.
const char* find_danger(std::string_view text) {
  std::vector<uint64_t> groups = {0};  // the atoms in each open one
  uint64_t last = 0;                   // and in what a repetition would repeat
  bool after_repetition = false;
  while (!text.empty()) {
    const char letter = text[0];
    text.remove_prefix(1);
    const bool repeats = std::string_view("*+?{").find(letter) != std::string_view::npos;
    if (repeats && after_repetition) return "it repeats a repetition";
    after_repetition = repeats;
    if (letter == '(') {
      groups.push_back(last = 0);
    } else if (letter == ')') {
      if (groups.size() == 1) return "it has an unmatched )";
      last = groups.back() + 1;
      groups.pop_back();
    } else if (repeats) {
      last *= letter == '{' ? take_copies(text) - 1 : uint64_t{letter == '+'};
    } else {
      last = 1;
      if (letter == '[') skip_brackets(text);
      if (letter == '\\' && !text.empty()) {
        const bool is_known = std::string_view("bsSwW").find(text[0]) != std::string_view::npos;
        if (std::isalnum(static_cast<unsigned char>(text[0])) != 0 && !is_known) {
          return R"(back-references and escapes such as \d are not supported)";
        }
        text.remove_prefix(1);
      }
    }
    groups.back() += last;
    if (groups.back() > most_atoms || groups.size() > deepest_nesting) return "it is too large";
  }
  return nullptr;
}

}  // namespace

Pattern::Pattern(std::string_view flag, const std::string& expression) {
  const auto bad = [&](const char* cause) {
    return Failure(R"(cannot use {} '{}': {}; write it as for grep -E, with \ before a literal ( ) [ {{ * + or ?)",
                   flag, printable(expression), cause);
  };
  const auto compile = [&](const std::string& text) {
    const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB);
    if (error == 0) return;
    std::array<char, 200> cause = {};
    regerror(error, &compiled_, cause.data(), cause.size());
    throw bad(cause.data());
  };
  if (const char* danger = find_danger(expression)) throw bad(danger);
  compile(expression);
  regfree(&compiled_);
  // Anchored, it takes one pass over a name instead of one from each of its characters.
  compile("^.*(" + expression + ")");
}

}  // namespace unspool::profile
