#include "support/short_names.h"

#include <algorithm>
#include <cstring>

namespace unspool {

std::string elide_brackets(std::string_view name, int kept) {
  std::string result;
  int depth = 0;
  char previous = 0;
  bool in_operator = false;  // whose < and > are no brackets
  for (size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    const bool opens_arguments = in_operator && letter == '<' && previous != '<';  // as in operator==<char>
    in_operator = (in_operator || name.substr(0, at).ends_with("operator")) && std::strchr("<>=-", letter) != nullptr &&
                  !opens_arguments;
    if (!in_operator && (letter == '>' || letter == ')')) --depth;
    if (depth < 0) break;
    if (depth <= kept) {
      result += letter;
    } else if (depth == kept + 1 && result.back() == previous && (previous == '<' || previous == '(')) {
      result += ellipsis;
    }
    if (!in_operator && (letter == '<' || letter == '(')) ++depth;
    previous = letter;
  }
  return depth == 0 ? result : std::string(name);
}

bool is_printed_as(std::string_view name, std::string_view text) {
  return std::ranges::equal(name, text,
                            [](char real, char shown) { return real == shown || (real == ';' && shown == ':'); });
}

bool is_short_for(std::string_view text, std::string_view name) {
  const bool lacks_start = text.starts_with(ellipsis);
  if (lacks_start) text.remove_prefix(ellipsis.size());
  const std::string_view last_mark = text.ends_with("…") ? "…" : ellipsis;  // the former in graphs
  const bool lacks_end = text.ends_with(last_mark);
  if (lacks_end) text.remove_suffix(last_mark.size());
  if (text.empty()) return false;
  const auto fits = [&](std::string_view form) {
    if (lacks_start) return lacks_end ? form.find(text) != std::string_view::npos : form.ends_with(text);
    return lacks_end ? form.starts_with(text) : form == text;
  };
  if (fits(name)) return true;
  for (int kept = 0; kept <= most_kept_brackets; ++kept) {
    if (fits(elide_brackets(name, kept))) return true;
  }
  return false;
}

}  // namespace unspool
