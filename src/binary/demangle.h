#pragma once

#include <string>
#include <string_view>

namespace unspool::binary {

// A symbol as its programmer knows it: demangled, and without its version or the suffixes with which compilers mark
// their copies and parts of a function, so that those count as the function.
std::string readable_name(std::string_view symbol);

// The same in a binary that has Ada code, whose mangled names look like C's.
std::string readable_ada_name(std::string_view symbol);

std::string_view without_clone_suffixes(std::string_view symbol);

// As C++, Rust or D do it.
bool is_mangled(std::string_view symbol);

// Whether it is the rarely run part of a function, which is jumped to and never called.
bool is_cold_part(std::string_view symbol);

}  // namespace unspool::binary
