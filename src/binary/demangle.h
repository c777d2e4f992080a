#pragma once

#include <string>
#include <string_view>

namespace unspool::binary {

// A symbol as its programmer knows it: demangled, and without its version or the suffixes with which compilers mark
// their copies and parts of a function, so that those count as the function.
std::string readable_name(std::string_view symbol);

// Whether it is the rarely run part of a function, which is jumped to and never called.
bool is_cold_part(std::string_view symbol);

}  // namespace unspool::binary
