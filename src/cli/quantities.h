#pragma once

// Numbers and lengths of time, as they are typed. Each gives nothing unless all of the text is one.

#include <cstdint>
#include <optional>
#include <string_view>

namespace unspool::cli {

std::optional<uint64_t> parse_number(std::string_view text, int base);

// In nanoseconds.
std::optional<double> parse_time(std::string_view text);

}  // namespace unspool::cli
