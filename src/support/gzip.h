#pragma once

#include <string>
#include <string_view>

namespace unspool {

// Compresses for speed rather than size.
std::string gzipped(std::string_view bytes);

}  // namespace unspool
