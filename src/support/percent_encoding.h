#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace unspool {

std::string percent_encoded(std::string_view text);

// Nothing if a % lacks its two hex digits.
std::optional<std::string> percent_decoded(std::string_view text);

}  // namespace unspool
