#pragma once

#include <string>
#include <string_view>

namespace unspool {

// `text` as valid UTF-8 that cannot steer a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

// What follows the last slash.
std::string_view base_name(std::string_view path);

// Removes and returns what precedes the first `separator`, which is dropped too.
std::string_view take_until(std::string_view& text, char separator);

}  // namespace unspool
