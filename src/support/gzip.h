#pragma once

#include <string>
#include <string_view>

namespace unspool {

// One gzip member, at the fastest level.
std::string gzipped(std::string_view bytes);

}  // namespace unspool
