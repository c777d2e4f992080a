#include "profile/query/pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "support/failure.h"
#include "support/short_names.h"
#include "support/text.h"

namespace unspool::profile {
namespace {

template <class Test>
std::vector<bool> select(std::span<const std::string_view> names, Test test) {
  std::vector<bool> selected;
  selected.reserve(names.size());
  for (const std::string_view name : names) selected.push_back(test(name));
  return selected;
}

bool any(const std::vector<bool>& selected) { return std::ranges::find(selected, true) != selected.end(); }

re2::StringPiece piece(std::string_view text) { return {text.data(), text.size()}; }

// As "[unknown]", which would otherwise be a class of letters that nearly every name has.
bool is_marker(const std::string& text) {
  static const RE2 marker(
      R"(\[(unknown|unnamed|unsampled|jit|fiber|kernel|vdso|vdso32|off-cpu|runnable|missing caller|)"
      R"(unread \w+|incomplete: .*)\])");
  return RE2::FullMatch(text, marker);
}

}  // namespace

std::vector<bool> match_names(std::string_view flag, const std::string& text, std::span<const std::string_view> names) {
  const RE2 expression(text, RE2::Quiet);
  // "parse" and "main.parse" match themselves, and so remain expressions.
  if (!RE2::FullMatch(text, expression)) {
    std::vector<bool> exact = select(names, [&](std::string_view name) { return is_printed_as(name, text); });
    if (any(exact) || is_marker(text)) return exact;
  }
  if (text.find(ellipsis) != std::string::npos || text.ends_with("…")) {
    std::vector<bool> shortened = select(names, [&](std::string_view name) { return is_short_for(text, name); });
    if (any(shortened)) return shortened;
  }

  std::vector<bool> found = select(names, [&](std::string_view name) {
    return RE2::PartialMatch(piece(name), expression) || name.find(text) != std::string_view::npos ||
           is_printed_as(name, text);
  });
  if (expression.ok() || any(found)) return found;
  throw Failure(R"(cannot use {} '{}': no name has that text, and as an expression: {}; )"
                R"(write it in RE2's syntax, with \ before a literal ( ) [ {{ * + or ?)",
                flag, printable(text), printable(expression.error()));
}

std::vector<bool> match_functions(std::string_view flag, const std::string& text, const Profile& profile,
                                  FrameNames& names) {
  for (FrameId frame = 0; frame < profile.frames.size(); ++frame) names.of_frame(frame);
  std::vector<std::string_view> texts;
  texts.reserve(names.all().size());
  for (const FrameName& name : names.all()) texts.emplace_back(name.text);
  return match_names(flag, text, texts);
}

}  // namespace unspool::profile
