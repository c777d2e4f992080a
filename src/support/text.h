#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace unspool {

// `text` as valid UTF-8 that cannot steer a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

// What follows the last slash.
std::string_view base_name(std::string_view path);

// Removes and returns what precedes the first `separator`, which is dropped too.
std::string_view take_until(std::string_view& text, char separator);

// Removes and returns the number that starts `text`, and the one character after it. No digits give 0.
uint64_t take_number(std::string_view& text, int base = 10);

std::string to_hex(std::span<const uint8_t> bytes);

}  // namespace unspool
