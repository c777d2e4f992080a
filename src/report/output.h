#pragma once

#include <cstdio>
#include <string_view>

namespace unspool::report {

// A failure stays in the stream's error flag, which its owner checks once at the end.
inline void put(std::FILE* out, std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), out); }

}  // namespace unspool::report
