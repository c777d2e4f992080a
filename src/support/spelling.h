#pragma once

#include <cstddef>
#include <string_view>

namespace unspool {

// In insertions, deletions, replacements and swaps of neighbours, whatever the case.
size_t edit_distance(std::string_view one, std::string_view other);

// The greatest distance at which a name is worth suggesting in place of `typed`.
inline size_t max_edit_distance(std::string_view typed) { return typed.size() < 5 ? 1 : 2 + typed.size() / 12; }

}  // namespace unspool
