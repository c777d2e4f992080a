#include "cli/quantities.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

namespace unspool::cli {

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_time(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 8> units = {
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}}};
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), amount);
  if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
  for (const auto& [unit, scale] : units) {
    if (std::string_view(rest, text.end()) == unit) return amount * scale;
  }
  return std::nullopt;
}

}  // namespace unspool::cli
