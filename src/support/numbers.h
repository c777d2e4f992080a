#pragma once

// Numbers as a person reads them.

#include <cstdint>
#include <string>
#include <string_view>

namespace unspool {

std::string with_commas(uint64_t number);

// As in "1 call" and "1,024 calls".
std::string count_of(uint64_t number, std::string_view noun);

// From 0 to 1, and 0 of nothing.
double share(uint64_t part, uint64_t whole);

// Never rounds some to none, or most to all.
std::string percent(uint64_t part, uint64_t whole);

// To three figures, in the unit that suits it.
std::string short_time(uint64_t nanoseconds);
std::string short_size(uint64_t bytes);

}  // namespace unspool
