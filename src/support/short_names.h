#pragma once

// Functions' names as reports shorten them to fit.

#include <string>
#include <string_view>

namespace unspool {

constexpr std::string_view ellipsis = "...";
constexpr int most_kept_brackets = 2;

// `name` with an ellipsis for whatever lies in more than `kept` brackets. If those are unbalanced it stays whole.
std::string elide_brackets(std::string_view name, int kept);

// Whether `text` is the whole of `name`. The folded format prints ':' for ';'.
bool is_printed_as(std::string_view name, std::string_view text);

// Whether `text` is `name` with what is in its brackets, its start or its end left out.
bool is_short_for(std::string_view text, std::string_view name);

}  // namespace unspool
